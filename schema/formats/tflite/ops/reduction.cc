// Operators that work along axes: reductions, normalizations and rankings.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::tflite {
namespace {

// TFLite lets an axis be named twice, and ignores the axes of a scalar.
absl::StatusOr<Value*> ReducedAxes(Operator& op) {
  const int64_t rank = op.input()->rank();
  if (rank == 0) return op.Ints({});
  std::optional<Dims> axes = FixedContents(*op.input(1));
  if (!axes || rank < 0) return op.AsList(op.input(1));
  for (int64_t& axis : *axes) {
    STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, rank));
  }
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return op.Ints(*axes);
}

Convert Reduction(const Op<ReduceParams>& id) {
  return [&id](Operator& op) -> Converted {
    STROP_ASSIGN_OR_RETURN(Value * axes, ReducedAxes(op));
    return op.Add(
        id, {op.input(), axes},
        {.keepdims = op.Options<wire::ReduceOptions>().keep_axes(), .noop_with_empty_axes = true});
  };
}

template <typename Table>
Convert PlaceOfExtreme(const Op<ArgReduceParams>& id) {
  return [&id](Operator& op) -> Converted {
    STROP_ASSIGN_OR_RETURN(const int64_t axis, op.FixedAxis(1));
    return op.AsIndexOutput(op.Add(id, {op.input()}, {.axis = axis, .keepdims = false}),
                            op.Options<Table>().output_type());
  };
}

Converted CumulativeSum(Operator& op) {
  const auto& options = op.Options<wire::CumSumOptions>();
  return op.Add(op::kCumSum, {op.input(), op.AsScalar(op.input(1))},
                {.exclusive = options.exclusive(), .reverse = options.reverse()});
}

Converted ScaledSoftmax(Operator& op) {
  const float beta = op.Options<wire::SoftmaxOptions>().beta();
  Value* x = beta == 1 ? op.input() : op.Add(op::kMul, {op.input(), op.Scalar(op.type(), beta)});
  return op.Add(op::kSoftmax, {x});
}

Converted L2Normalization(Operator& op) {
  constexpr double kSmallestNorm = 1e-6;
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  Value* norm = op.Add(op::kReduceL2, {op.input(), op.Ints({-1})});
  Value* divisor = op.Add(op::kMax, {norm, op.Scalar(op.type(), kSmallestNorm)});
  return op.Activate(op.Add(op::kDiv, {op.input(), divisor}),
                     op.Options<wire::L2NormOptions>().activation());
}

Converted LargestValues(Operator& op) {
  std::vector<Value*> top = op.AddWithOutputs(2, op::kTopK, {op.input(), op.AsList(op.input(1))});
  if (op.output_count() == 2) top[1] = op.Cast(top[1], op.output_type(1));
  return top;
}

// Counts the boundaries that x is not below, so NaN lands in the last bucket.
Converted Bucketize(Operator& op) {
  const std::vector<float> bounds = Items(op.Options<wire::BucketizeOptions>().boundaries());
  if (!std::ranges::is_sorted(bounds)) return Invalid("the boundaries are not sorted");
  const DataType type = op.type() == DataType::kF64 ? DataType::kF64 : DataType::kF32;
  Value* limits = op.Cast(op.AddConstant(Tensor::Of({std::ssize(bounds)}, bounds)), type);
  Value* below = op.Add(op::kLess, {op.Unsqueeze(op.Cast(op.input(), type), {-1}), limits});
  return op.Add(op::kReduceSum, {op.Cast(op.Add(op::kNot, {below}), DataType::kI32), op.Ints({-1})},
                {.keepdims = false});
}

}  // namespace

Converters ReductionConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {ARG_MAX, 2, PlaceOfExtreme<wire::ArgMaxOptions>(op::kArgMax), kStored},
      {ARG_MIN, 2, PlaceOfExtreme<wire::ArgMinOptions>(op::kArgMin), kStored},
      {BUCKETIZE, 1, Bucketize},
      {CUMSUM, 2, CumulativeSum},
      {L2_NORMALIZATION, 1, L2Normalization},
      {LOG_SOFTMAX, 1, As(op::kLogSoftmax)},
      {MEAN, 2, Reduction(op::kReduceMean)},
      {REDUCE_ALL, 2, Reduction(op::kReduceMin)},
      {REDUCE_ANY, 2, Reduction(op::kReduceMax)},
      {REDUCE_MAX, 2, Reduction(op::kReduceMax), kOutputScale},
      {REDUCE_MIN, 2, Reduction(op::kReduceMin), kOutputScale},
      {REDUCE_PROD, 2, Reduction(op::kReduceProd)},
      {SOFTMAX, 1, ScaledSoftmax},
      {SUM, 2, Reduction(op::kReduceSum)},
      {TOPK_V2, 2, LargestValues, kStored},
  };
}

}  // namespace strop::tflite
