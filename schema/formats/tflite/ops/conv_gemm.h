// What convolutions and GEMMs share, for the three kinds of their operands:
//
//   float     everything is real
//   integer   x and the weights are quantized, and the bias's scale is the product of theirs
//   hybrid    only the weights are quantized, and every run quantizes x to int8 by its own range
//             (dynamic range quantization)
#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// Dequantizes an integer bias with the product of the operands' scales, never with its own scale.
Value* RealBias(Operator& op, Value* bias, const std::optional<Scaling>& x,
                const std::optional<Scaling>& weights);

bool IsHybrid(const Operator& op, size_t x, size_t weights);

// RealInput, for weights that an operator whose input 0 is a float may hold as bytes.
Value* RealWeights(Operator& op, size_t weights);

// The weights of a hybrid operator. They have no zero point, and are signed whatever their type.
struct HybridWeights {
  // Refuses scales that vary along any other than `channel_axis`, which counts from the end.
  static absl::StatusOr<HybridWeights> Of(Operator& op, size_t input, int64_t channel_axis);

  // `x` times `stored`, which is [inputs, outputs] by now, plus a bias if there is one. Each row of
  // `x` is quantized by its own range.
  Value* Multiply(Operator& op, Value* x, Value* bias, bool asymmetric) const;
  Value* Scales(Operator& op) const;

  Value* stored;
  // One for all channels, or one for each.
  std::vector<float> scales;
};

// x times the transposed `weights`, plus a bias if there is one. All are real.
Value* RealDense(Operator& op, Value* x, Value* weights, Value* bias);

// x times the transposed matrix that is input `weights`, plus a bias if there is one. `x` and the
// bias are real already. The GEMM is hybrid if input 0 is a float and the weights are bytes, and
// only then does `asymmetric` count.
absl::StatusOr<Value*> Dense(Operator& op, Value* x, size_t weights, Value* bias, bool asymmetric);

}  // namespace strop::tflite
