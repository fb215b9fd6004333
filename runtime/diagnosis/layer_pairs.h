// Finds which value of one model stands for which of another, from the numbers that they hold.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/diagnosis/instrumented_run.h"

namespace strop {

// A node's result: floats, or integers that may stand for real numbers.
struct RecordedValue {
  ValueKey key;
  StepInfo step;
  Tensor tensor;
  // If the node says.
  std::optional<int> zero_point;
};

// One plain run of a model.
struct Recording {
  static absl::StatusOr<Recording> Of(const ProfiledModel& profiled);

  InstrumentedModel model;
  RunRecord run;
  std::vector<Tensor> inputs;
  // In running order.
  std::vector<RecordedValue> values;
  std::vector<Tensor> outputs;
};

struct LayerPair {
  const RecordedValue* baseline = nullptr;
  const RecordedValue* other = nullptr;
  // Both are float32, in the baseline's shape: the other model's result, and what the baseline's
  // node makes of the other model's earlier results.
  Tensor actual;
  Tensor ideal;
};

// Runs the baseline once more. Each float value is paired with the one of `other` that it best
// matches, and is then replaced by it. So no error builds up, and the last layer is as easy to pair
// as the first. The pairs are in running order, and point into the recordings.
absl::StatusOr<std::vector<LayerPair>> PairLayers(const Recording& baseline,
                                                  const Recording& other);

}  // namespace strop
