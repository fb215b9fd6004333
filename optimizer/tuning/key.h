// The key of the autotuning cache.
#pragma once

#include <compare>
#include <string>

#include "schema/graph/model_definition.h"
#include "schema/graph/problem.h"

namespace strop {

// Raise it when kernels change so much that old times would pick the wrong one.
inline constexpr int kTuningVersion = 2;

// The level of the memory hierarchy that still holds a layer's weights on the next run.
enum class WeightPlace : uint8_t { kCoreCache, kSharedCache, kMemory };
absl::string_view NameOf(WeightPlace place);

// The bytes of weights that one run of the model reads.
size_t WeightTraffic(const ModelDefinition& model);
WeightPlace PlaceOfWeights(size_t traffic);

// The CPU's model, its instruction set as limited by --max-isa, its caches, and oneDNN's version.
const std::string& DeviceIdentifier();

// Everything that can change which kernel is fastest.
struct TuningKey {
  int version = kTuningVersion;
  std::string device;
  int threads = 1;
  WeightPlace weights = WeightPlace::kMemory;
  // One line of text: each operand's type, shape and layout (or "constant"), then the attributes
  // that affect speed, such as stride, dilation, padding, groups and activation. A dynamic size
  // is "?", and then the count of operations at the measured sizes comes last.
  std::string problem;

  // On this device.
  static TuningKey Of(const Problem& problem, WeightPlace weights, int threads);

  // The part that the keys for all sizes of a dynamic problem begin with, and the operations. Those
  // are 0 for a problem of fixed sizes.
  std::pair<TuningKey, double> SplitOffSize() const;

  std::string ToString() const;

  friend auto operator<=>(const TuningKey&, const TuningKey&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const TuningKey& key) {
    return State::combine(std::move(state), key.version, key.device, key.threads, key.weights,
                          key.problem);
  }
};

}  // namespace strop
