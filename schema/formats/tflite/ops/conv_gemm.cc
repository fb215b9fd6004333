#include "schema/formats/tflite/ops/conv_gemm.h"

#include <algorithm>

#include "schema/ops/ops.h"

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

HybridInput HybridInput::Of(Operator& op, Value* x, DimSpan axes, bool asymmetric) {
  const Saturation range = Saturation::Of(DataType::kI8);
  const auto number = [&](double value) { return op.Scalar(DataType::kF32, value); };
  const auto reduced = [&](OpId id, Value* value) { return op.Add(id, {value, op.Ints(axes)}); };
  HybridInput input{};
  // A tensor of zeros gets the scale 0. QuantizeLinear turns its 0 / 0 into the zero point.
  if (asymmetric) {
    Value* low = op.Add(op::kMin, {reduced(op::kReduceMin, x), number(0)});
    Value* high = op.Add(op::kMax, {reduced(op::kReduceMax, x), number(0)});
    input.scale = op.Add(op::kDiv, {op.Add(op::kSub, {high, low}), number(range.max - range.min)});
    input.zero_point = op.Add(op::kQuantizeLinear, {op.Add(op::kNeg, {low}), input.scale,
                                                    op.Scalar(DataType::kI8, range.min)});
  } else {
    input.scale =
        op.Add(op::kDiv, {reduced(op::kReduceMax, op.Add(op::kAbs, {x})), number(range.max)});
  }
  input.stored = op.Add(op::kQuantizeLinear,
                        {x, input.scale, asymmetric ? input.zero_point : op.Scalar(range.type, 0)});
  return input;
}

Value* HybridInput::Dequantize(Operator& op, Value* sums, const HybridWeights& weights,
                               DimSpan inner_axes, int64_t trailing_axes) const {
  if (zero_point != nullptr) {
    // The integer operators take one zero point, and here each row has its own.
    Value* totals =
        op.Add(op::kReduceSum, {op.Cast(weights.stored, DataType::kI32), op.Ints(inner_axes)});
    if (trailing_axes > 0) {
      totals = op.Reshape(totals, op.Ints(Chain({{-1}, Dims(trailing_axes, 1)})));
    }
    sums =
        op.Add(op::kSub, {sums, op.Add(op::kMul, {op.Cast(zero_point, DataType::kI32), totals})});
  }
  const Dims dims = Chain({{std::ssize(weights.scales)}, Dims(trailing_axes, 1)});
  Value* steps = op.Add(op::kMul, {scale, op.AddConstant(Tensor::Of(dims, weights.scales))});
  return op.Add(op::kDequantizeLinear, {sums, steps});
}

Value* HybridInput::Multiply(Operator& op, const HybridWeights& weights, int64_t inner_axis) const {
  Value* sums = op.Add(op::kQuantizedMatMul, {stored, weights.stored}, Requantization::None());
  return Dequantize(op, sums, weights, {inner_axis}, 0);
}

Value* RealDense(Operator& op, Value* x, Value* weights, Value* bias) {
  if (x->rank() == 2) return op.Add(op::kGemm, {x, weights, bias}, {.trans_b = true});
  return op.Add(op::kMatMul, {x, op.Transpose(weights, {1, 0}), bias});
}

absl::StatusOr<Value*> Dense(Operator& op, Value* x, size_t weights, Value* bias, bool asymmetric) {
  if (!IsHybrid(op, 0, weights)) return RealDense(op, x, op.RealInput(weights), bias);
  STROP_ASSIGN_OR_RETURN(HybridWeights matrix, HybridWeights::Of(op, weights, -2));
  matrix.stored = op.Transpose(matrix.stored, {1, 0});
  const bool is_vector = x->rank() == 1;
  if (is_vector) x = op.Unsqueeze(x, {0});
  Value* y = HybridInput::Of(op, x, {-1}, asymmetric).Multiply(op, matrix, 0);
  if (is_vector) y = op.AsVector(y);
  return bias == nullptr ? y : op.Add(op::kAdd, {y, bias});
}

}  // namespace strop::tflite
