#include "schema/formats/tflite/ops/conv_gemm.h"

#include <algorithm>

#include "schema/ops/ops.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop::tflite {

Value* RealBias(Operator& op, Value* bias, const std::optional<Scaling>& x,
                const std::optional<Scaling>& weights) {
  bias = op.AsVector(bias);
  if (bias == nullptr || IsFloat(bias->type.element) || !x || !weights) return bias;
  Scaling step{.scales = weights->scales, .zero_points = {0}};
  for (float& scale : step.scales) scale *= x->scales.front();
  if (step.scales.size() > 1) step.dims = {std::ssize(step.scales)};
  return step.Dequantize(op, bias);
}

bool IsHybrid(const Operator& op, size_t x, size_t weights) {
  return op.type(x) == DataType::kF32 && kByteTypes.Contains(op.type(weights));
}

Value* RealWeights(Operator& op, size_t weights) {
  const std::optional<Scaling> scaling = op.scaling(weights);
  if (!scaling || !IsHybrid(op, 0, weights)) return op.RealInput(weights);
  return op.Add(op::kDequantizeLinear,
                {op.Cast(op.input(weights), DataType::kI8), scaling->Scales(op)});
}

absl::StatusOr<HybridWeights> HybridWeights::Of(Operator& op, size_t input, int64_t channel_axis) {
  const std::optional<Scaling> scaling = op.scaling(input);
  if (!scaling) return Invalid("its weights are ", NameOf(op.type(input)), " with no scale");
  if (!scaling->dims.empty() && std::ssize(scaling->dims) != -channel_axis) {
    return Unsupported("the scales of its weights do not run along the output channels");
  }
  if (std::ranges::any_of(scaling->zero_points, [](int64_t point) { return point != 0; })) {
    return Unsupported("weights with a zero point are not supported beside float data");
  }
  return HybridWeights{op.Cast(op.input(input), DataType::kI8), scaling->scales};
}

Value* HybridWeights::Multiply(Operator& op, Value* x, Value* bias, bool asymmetric) const {
  return op.Add(op::kDynamicQuantizedMatMul, {x, stored, bias, nullptr, Scales(op)},
                {.ranges = {.per_item = true, .symmetric = !asymmetric}});
}

Value* HybridWeights::Scales(Operator& op) const {
  return op.AddConstant(Tensor::Of({std::ssize(scales)}, scales));
}

Value* RealDense(Operator& op, Value* x, Value* weights, Value* bias) {
  if (x->rank() == 2) return op.Add(op::kGemm, {x, weights, bias}, {.trans_b = true});
  return op.Add(op::kMatMul, {x, op.Transpose(weights, {1, 0}), bias});
}

absl::StatusOr<Value*> Dense(Operator& op, Value* x, size_t weights, Value* bias, bool asymmetric) {
  if (!IsHybrid(op, 0, weights)) return RealDense(op, x, op.RealInput(weights), bias);
  STROP_ASSIGN_OR_RETURN(HybridWeights matrix, HybridWeights::Of(op, weights, -2));
  matrix.stored = op.Transpose(matrix.stored, {1, 0});
  return matrix.Multiply(op, x, bias, asymmetric);
}

}  // namespace strop::tflite
