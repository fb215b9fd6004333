// Turns a node's parameters into the form that microkernels take.
#pragma once

#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/microkernels/table.h"
#include "schema/ops/activation.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {

ActivationArgs ArgsOf(const Activation& activation);
// Without any slopes, which PreparedEpilogue has.
FloatEpilogue FloatEpilogueOf(const Activation& activation);
// For the cost model: instructions per vector of elements.
double CostOf(const Activation& activation);

Rounding RoundingOf(const Saturation& saturation);
ByteFormat FormatOf(DataType type, int32_t zero_point);
// Element `index` of an int8 or uint8 tensor, or 0 if `data` is null.
int32_t ZeroPointAt(DataType type, const void* data, int64_t index = 0);

// Declines a quantized convolution or GEMM whose output or residual is not of 8 bits.
absl::Status CheckInt8Gemm(const Problem& problem);

// How an epilogue holds the slopes of groups of `group_size` channels that lie `group_step` apart.
struct SlopeList {
  SlopeList(int64_t groups, int64_t group_size, int64_t group_step);

  // As in ActivationArgs.
  int64_t period;
  int64_t length;
};

// The part of a convolution's or GEMM's epilogue that is the same on every run.
class PreparedEpilogue {
 public:
  // The multipliers or slopes of each group's `group_size` channels are padded to `group_step`.
  PreparedEpilogue(const Problem& problem, int64_t groups, int64_t group_size, int64_t group_step);

  // The epilogue for one run, with its output and residual. The caller adds the bias. The result
  // points into this object.
  Epilogue For(const KernelCall& call) const;
  bool has_multipliers() const { return !multipliers_.empty(); }
  const ActivationArgs& activation() const { return floats_.activation; }
  const FloatEpilogue& floats() const { return floats_; }
  const IntegerEpilogue& integers() const { return integers_; }
  absl::Span<const float> multipliers() const { return multipliers_; }
  absl::Span<const float> slopes() const { return slopes_; }

 private:
  FloatEpilogue floats_{};
  IntegerEpilogue integers_{};
  std::vector<float> multipliers_;
  std::vector<float> slopes_;
};

// Moves the epilogue to a part of the output that starts `bytes` further on, and `channels` later.
[[gnu::always_inline]] inline void Shift(Epilogue& epilogue, int64_t bytes, int64_t channels = 0) {
  epilogue.output += bytes;
  if (epilogue.residual != nullptr) epilogue.residual += bytes;
  epilogue.bias = static_cast<const float*>(epilogue.bias) + channels;
  if (epilogue.multipliers != nullptr) epilogue.multipliers += channels;
  if (const float*& slopes = epilogue.floats.activation.slopes; slopes != nullptr)
    slopes += channels;
}

inline Epilogue Shifted(Epilogue epilogue, int64_t bytes, int64_t channels = 0) {
  Shift(epilogue, bytes, channels);
  return epilogue;
}

}  // namespace strop::simd
