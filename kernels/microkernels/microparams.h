// A node's attributes, as the inner loops take them.
#pragma once

#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/microkernels/table.h"
#include "schema/ops/activation.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {

ActivationArgs ArgsOf(const Activation& activation);
FloatEpilogue FloatEpilogueOf(const Activation& activation);
// Vector instructions per element.
double CostOf(const Activation& activation);

Rounding RoundingOf(const Saturation& saturation);
ByteFormat FormatOf(DataType type, int32_t zero_point);
// Element `index` of a tensor of bytes, or 0 if there is none.
int32_t ZeroPointAt(DataType type, const void* data, int64_t index = 0);

// Refuses the quantized convolutions and products that the inner loops lack.
absl::Status CheckInt8Gemm(const Problem& problem);

// The epilogue of a float or quantized convolution or product.
class PreparedEpilogue {
 public:
  // Each group's multipliers are padded to `group_step`.
  PreparedEpilogue(const Problem& problem, int64_t groups, int64_t group_size, int64_t group_step);

  // With the call's output and residual, and no bias. It points into this object.
  Epilogue For(const KernelCall& call) const;

 private:
  FloatEpilogue floats_{};
  IntegerEpilogue integers_{};
  std::vector<float> multipliers_;
};

// The same, `bytes` further into the output, and for the channels from `channel` on.
inline Epilogue Shifted(Epilogue epilogue, int64_t bytes, int64_t channel = 0) {
  epilogue.output += bytes;
  if (epilogue.residual != nullptr) epilogue.residual += bytes;
  epilogue.bias = static_cast<const float*>(epilogue.bias) + channel;
  if (epilogue.multipliers != nullptr) epilogue.multipliers += channel;
  return epilogue;
}

}  // namespace strop::simd
