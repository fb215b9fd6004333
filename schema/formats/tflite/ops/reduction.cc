// Operators that work along axes: reductions, normalizations and rankings.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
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

Convert Reduction(absl::string_view op_name) {
  return [op_name](Operator& op) -> Converted {
    STROP_ASSIGN_OR_RETURN(Value * axes, ReducedAxes(op));
    return op.Add(op_name, {op.input(), axes},
                  {{"keepdims", op.Options<wire::ReduceOptions>().keep_axes() ? 1 : 0},
                   {"noop_with_empty_axes", 1}});
  };
}

template <typename Table>
Convert PlaceOfExtreme(absl::string_view op_name) {
  return [op_name](Operator& op) -> Converted {
    STROP_ASSIGN_OR_RETURN(const int64_t axis, op.FixedAxis(1));
    return op.AsIndexOutput(op.Add(op_name, {op.input()}, {{"axis", axis}, {"keepdims", 0}}),
                            op.Options<Table>().output_type());
  };
}

Converted CumulativeSum(Operator& op) {
  const auto& options = op.Options<wire::CumSumOptions>();
  return op.Add(
      "CumSum", {op.input(), op.AsScalar(op.input(1))},
      {{"exclusive", options.exclusive() ? 1 : 0}, {"reverse", options.reverse() ? 1 : 0}});
}

Converted ScaledSoftmax(Operator& op) {
  const float beta = op.Options<wire::SoftmaxOptions>().beta();
  Value* x = beta == 1 ? op.input() : op.Add("Mul", {op.input(), op.Scalar(op.type(), beta)});
  return op.Add("Softmax", {x});
}

Converted L2Normalization(Operator& op) {
  constexpr double kSmallestNorm = 1e-6;
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  Value* norm = op.Add("ReduceL2", {op.input(), op.Ints({-1})});
  Value* divisor = op.Add("Max", {norm, op.Scalar(op.type(), kSmallestNorm)});
  return op.Activate(op.Add("Div", {op.input(), divisor}),
                     op.Options<wire::L2NormOptions>().activation());
}

Converted LargestValues(Operator& op) {
  std::vector<Value*> top = op.AddWithOutputs(2, "TopK", {op.input(), op.AsList(op.input(1))});
  if (op.output_count() == 2) top[1] = op.Cast(top[1], op.output_type(1));
  return top;
}

// Counts the boundaries that x is not below, so NaN lands in the last bucket.
Converted Bucketize(Operator& op) {
  const std::vector<float> bounds = Items(op.Options<wire::BucketizeOptions>().boundaries());
  if (!std::ranges::is_sorted(bounds)) return Invalid("the boundaries are not sorted");
  const DataType type = op.type() == DataType::kF64 ? DataType::kF64 : DataType::kF32;
  Value* limits = op.Cast(op.AddConstant(Tensor::Of({std::ssize(bounds)}, bounds)), type);
  Value* below = op.Add("Less", {op.Unsqueeze(op.Cast(op.input(), type), {-1}), limits});
  return op.Add("ReduceSum", {op.Cast(op.Add("Not", {below}), DataType::kI32), op.Ints({-1})},
                {{"keepdims", 0}});
}

}  // namespace

Converters ReductionConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {ARG_MAX, 2, PlaceOfExtreme<wire::ArgMaxOptions>("ArgMax"), kStored},
      {ARG_MIN, 2, PlaceOfExtreme<wire::ArgMinOptions>("ArgMin"), kStored},
      {BUCKETIZE, 1, Bucketize},
      {CUMSUM, 2, CumulativeSum},
      {L2_NORMALIZATION, 1, L2Normalization},
      {LOG_SOFTMAX, 1, As("LogSoftmax")},
      {MEAN, 2, Reduction("ReduceMean")},
      {REDUCE_ALL, 2, Reduction("ReduceMin")},
      {REDUCE_ANY, 2, Reduction("ReduceMax")},
      {REDUCE_MAX, 2, Reduction("ReduceMax"), kOutputScale},
      {REDUCE_MIN, 2, Reduction("ReduceMin"), kOutputScale},
      {REDUCE_PROD, 2, Reduction("ReduceProd")},
      {SOFTMAX, 1, ScaledSoftmax},
      {SUM, 2, Reduction("ReduceSum")},
      {TOPK_V2, 2, LargestValues, kStored},
  };
}

}  // namespace strop::tflite
