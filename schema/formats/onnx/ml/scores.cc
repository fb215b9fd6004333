#include "schema/formats/onnx/ml/scores.h"

#include <numbers>

#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// A softmax in which zeros stay zero, and count for nothing.
Value* SoftmaxOfNonZeros(Decomposer& builder, Value* scores) {
  constexpr double kLargestZero = 1e-7;
  Value* last = builder.Ints({-1});
  Value* powers = builder.Add(
      op::kExp, {builder.Add(op::kSub, {scores, builder.Add(op::kReduceMax, {scores, last})})});
  Value* counts = builder.Add(
      op::kGreater, {builder.Add(op::kAbs, {scores}), builder.Like(scores, kLargestZero)});
  powers = builder.Add(op::kWhere, {counts, powers, builder.Like(scores, 0)});
  return builder.Add(op::kDiv, {powers, builder.Add(op::kReduceSum, {powers, last})});
}

// sqrt(2) erfinv(y) for y = 2p - 1, by Winitzki's approximation. It is up to 0.2% off, so the exact
// function would not give ONNX Runtime's answers.
//
//   erfinv(y) = sign(y) sqrt(sqrt(b^2 - l / a) - b),  l = log(1 - y^2),  b = 2 / (pi a) + l / 2
Value* Probit(Decomposer& builder, Value* p) {
  constexpr float kA = 0.147F;
  const auto times = [&](Value* x, double factor) {
    return builder.Add(op::kMul, {x, builder.Like(x, factor)});
  };
  Value* one = builder.Like(p, 1);
  Value* y = builder.Add(op::kSub, {times(p, 2), one});
  Value* l = builder.Add(
      op::kLog, {builder.Add(op::kMul, {builder.Add(op::kSub, {one, y}), builder.Plus(one, y)})});
  Value* b = builder.Plus(times(l, 0.5), builder.Like(p, 2 / (std::numbers::pi_v<float> * kA)));
  Value* root = builder.Add(
      op::kSqrt, {builder.Add(op::kSub, {builder.Add(op::kMul, {b, b}), times(l, 1 / kA)})});
  Value* size = builder.Add(op::kSqrt, {builder.Add(op::kSub, {root, b})});
  return times(builder.Add(op::kMul, {builder.Add(op::kSign, {y}), size}), std::numbers::sqrt2);
}

}  // namespace

absl::StatusOr<Value*> InputRows(NodeImport& node, DataType type) {
  Value* x = node.input(0);
  if (x->rank() >= 0) STROP_RETURN_IF_ERROR(CheckRank(x, "the input", 1, 2));
  if (x->rank() != 2) x = node.builder.Add(op::kFlatten, {x}, {.axis = -1});
  return node.builder.Cast(x, type);
}

absl::StatusOr<Value*> WithColumns(Decomposer& builder, Value* x, int64_t count) {
  if (x->rank() > 0 && x->type.shape->back().is_constant()) {
    const int64_t columns = x->type.shape->back().value();
    if (columns == count) return x;
    return Invalid("the input has ", columns, " columns, and needs ", count);
  }
  return builder.ReshapeTo(x, {builder.SizesOfAxes(x, 0, -1), builder.Ints({count})});
}

absl::StatusOr<Value*> LinearScores(Decomposer& builder, Value* rows, absl::string_view name,
                                    const Numbers& weights, int64_t outputs, const Numbers& bias) {
  STROP_RETURN_IF_ERROR(CheckRows(name, weights, outputs));
  const DataType type = rows->type.element;
  std::vector<Value*> inputs = {
      rows,
      builder.AddConstant(NumbersAs(type, {outputs, std::ssize(weights) / outputs}, weights))};
  if (!bias.empty()) inputs.push_back(builder.AddConstant(NumbersAs(type, bias)));
  return builder.Add(op::kGemm, std::move(inputs), {.trans_b = true});
}

absl::StatusOr<PostTransform> TakePostTransform(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const size_t choice,
                         TakeChoice(node, "post_transform", "NONE",
                                    {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"}));
  return static_cast<PostTransform>(choice);
}

Value* Transformed(Decomposer& builder, Value* scores, int64_t columns, PostTransform transform) {
  if (transform == PostTransform::kProbit) return Probit(builder, scores);
  if (transform == PostTransform::kNone || columns == 1) return scores;
  if (transform == PostTransform::kLogistic) return builder.Add(op::kSigmoid, {scores});
  if (transform == PostTransform::kSoftmax)
    return builder.Add(op::kSoftmax, {scores}, {.axis = -1});
  return SoftmaxOfNonZeros(builder, scores);
}

absl::StatusOr<Value*> ScoresOfBothClasses(Decomposer& builder, Value* score, bool is_probability,
                                           PostTransform transform) {
  if (transform == PostTransform::kProbit) {
    // ONNX Runtime leaves half of the output unwritten.
    return Unsupported("PROBIT is not supported for two classes that share one score");
  }
  const bool is_logistic = transform == PostTransform::kLogistic;
  Value* other = is_probability && !is_logistic
                     ? builder.Add(op::kSub, {builder.Like(score, 1), score})
                     : builder.Add(op::kNeg, {score});
  Value* both = builder.Concat({other, score}, 1);
  return is_logistic ? builder.Add(op::kSigmoid, {both}) : both;
}

Value* LabelOfLargest(Decomposer& builder, Value* scores, DimSpan labels) {
  Value* places = builder.Add(op::kArgMax, {scores}, {.axis = 1, .keepdims = false});
  return IsIdentity(labels) ? places : builder.Add(op::kGather, {builder.Ints(labels), places});
}

Value* LabelByThreshold(Decomposer& builder, Value* score, double threshold, DimSpan labels) {
  Value* is_above =
      builder.Add(op::kGreater, {builder.Squeeze(score, {1}), builder.Like(score, threshold)});
  if (IsIdentity(labels)) return builder.Cast(is_above, DataType::kI64);
  return builder.Add(op::kWhere, {is_above, builder.Ints({labels[1]}), builder.Ints({labels[0]})});
}

}  // namespace strop::onnx
