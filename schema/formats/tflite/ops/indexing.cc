// Operators that read or write at indices which are data.
#include <limits>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/block_weights.h"
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::tflite {
namespace {

// A float is left for the operator that reads the indices to refuse.
Value* WideIndices(Operator& op, size_t input) {
  return IsInteger(op.type(input)) ? op.Cast(op.input(input), DataType::kI64) : op.input(input);
}

Converted GatherAlongAxis(Operator& op) {
  const auto& options = op.Options<wire::GatherOptions>();
  Value* indices = op.type(1) == DataType::kI32 ? op.input(1) : WideIndices(op, 1);
  if (options.batch_axes() == 0) {
    return op.Add(op::kGather, {op.input(), indices}, {.axis = options.axis()});
  }
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(const int64_t index_rank, op.Rank(1));
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(options.axis(), rank));
  const int64_t batch = WrapAxis(options.batch_axes(), index_rank);
  if (batch < 0 || batch > axis || batch > index_rank) {
    return Invalid("batch_dims is ", options.batch_axes(), ", which does not suit axis ", axis,
                   " and indices of rank ", index_rank);
  }
  // GatherND indexes the axis after the batch, so the outer axes are moved behind it and back
  // again: [batch, axis, outer, inner] gives [batch, indices, outer, inner].
  Value* x = op.Transpose(
      op.input(), Chain({Steps(0, batch), {axis}, Steps(batch, axis), Steps(axis + 1, rank)}));
  Value* picked =
      op.Add(op::kGatherND, {x, op.Unsqueeze(WideIndices(op, 1), {-1})}, {.batch_dims = batch});
  const int64_t inner = index_rank + axis - batch;
  return op.Transpose(picked,
                      Chain({Steps(0, batch), Steps(index_rank, inner), Steps(batch, index_rank),
                             Steps(inner, inner + rank - axis - 1)}));
}

Converted GatherAtPoints(Operator& op) {
  return op.Add(op::kGatherND, {op.input(), WideIndices(op, 1)});
}

// Inputs: indices, table. A hybrid one dequantizes only the rows that it picks.
Converted EmbeddingLookup(Operator& op) {
  if (HasBlockWeights(op, 1) && IsFloat(op.output_type())) {
    STROP_ASSIGN_OR_RETURN(Value * rows, DequantizeBlocks(op, 1, op.input(0)));
    return op.Cast(rows, op.output_type());
  }
  STROP_RETURN_IF_ERROR(RefuseBlockScheme(op.StoredInput(1)));
  const auto rows_of = [&](Value* table) { return op.Add(op::kGather, {table, op.input(0)}); };
  if (IsFloat(op.type(1)) || !IsFloat(op.output_type())) return rows_of(op.input(1));
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank(1));
  STROP_ASSIGN_OR_RETURN(const HybridWeights table, HybridWeights::Of(op, 1, -rank));
  Value* scales = op.scaling(1)->Scales(op);
  if (table.scales.size() > 1) scales = rows_of(scales);
  return op.Cast(op.Add(op::kDequantizeLinear, {rows_of(table.stored), scales}), op.output_type());
}

// Inputs: indices, depth, on, off. OneHot would count a negative index from the end.
Converted OneHotOfIndices(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(op.Options<wire::OneHotOptions>().axis(), rank + 1));
  Value* classes = op.Unsqueeze(op.Iota(op.AsList(op.input(1))), Steps(1, rank + 1 - axis));
  Value* hits = op.Add(op::kEqual, {op.Unsqueeze(WideIndices(op, 0), {axis}), classes});
  return op.Add(op::kWhere, {hits, op.AsScalar(op.input(2)), op.AsScalar(op.input(3))});
}

// Inputs: indices, updates, shape. Updates at one place add up.
Converted ScatterIntoZeros(Operator& op) {
  Value* zeros = op.Add(op::kExpand, {op.Scalar(op.type(1), 0), op.AsList(op.input(2))});
  return op.Add(op::kScatterND, {zeros, WideIndices(op, 0), op.input(1)},
                {.reduction = ScatterParams::Reduction::kAdd});
}

// Inputs: indices, shape, values (one, or one per index), and the value of all other places.
Converted SparseToDense(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int64_t index_rank, op.Rank());
  Value* points = op.Unsqueeze(WideIndices(op, 0), Steps(index_rank, 2));
  Value* background = op.Add(op::kExpand, {op.AsScalar(op.input(3)), op.AsList(op.input(1))});
  return op.Add(op::kScatterND,
                {background, points, op.Add(op::kExpand, {op.input(2), op.Size(points, 0)})});
}

// Inputs: x, and a segment number for each index of its first axes. Negative numbers go to an extra
// first segment, which is dropped.
Converted ReduceSegments(Operator& op, Value* count, ScatterParams::Reduction reduction,
                         double empty) {
  STROP_ASSIGN_OR_RETURN(const int64_t id_rank, op.Rank(1));
  Value* sizes =
      op.Join({op.Calculate(op::kAdd, {count, op.Ints({1})}), op.Sizes(op.input(), id_rank)});
  Value* ids = op.Add(op::kMax, {WideIndices(op, 1), op.Scalar(DataType::kI64, -1)});
  Value* points = op.Unsqueeze(op.Add(op::kAdd, {ids, op.Scalar(DataType::kI64, 1)}), {-1});
  Value* segments =
      op.Add(op::kScatterND,
             {op.Add(op::kExpand, {op.Scalar(op.type(), empty), sizes}), points, op.input()},
             {.reduction = reduction});
  return op.Add(op::kSlice, {segments, op.Ints({1}), op.Pick(sizes, {0})});
}

Converted SegmentSum(Operator& op) {
  Value* largest = op.Add(op::kReduceMax, {op.Join({op.Ints({-1}), op.AsList(op.input(1))})});
  return ReduceSegments(op, op.Add(op::kAdd, {largest, op.Ints({1})}),
                        ScatterParams::Reduction::kAdd, 0);
}

// The third input is the number of segments. An empty segment gets `empty_float` or `empty_int`.
Convert UnsortedSegments(ScatterParams::Reduction reduction, float empty_float, int32_t empty_int) {
  return [=](Operator& op) -> Converted {
    if (op.type() != DataType::kF32 && op.type() != DataType::kI32) {
      return Unsupported("it takes float32 or int32, not ", NameOf(op.type()));
    }
    const double empty = IsFloat(op.type()) ? double{empty_float} : empty_int;
    return ReduceSegments(op, op.AsList(op.input(2)), reduction, empty);
  };
}

}  // namespace

Converters IndexingConverters() {
  using enum wire::Builtin;
  using enum Takes;
  using Float = std::numeric_limits<float>;
  using Int = std::numeric_limits<int32_t>;
  return {
      {EMBEDDING_LOOKUP, 2, EmbeddingLookup, kStored, "", /*blockwise_input=*/1},
      {GATHER, 2, GatherAlongAxis, kAnyNumbers},
      {GATHER_ND, 2, GatherAtPoints, kAnyNumbers},
      {ONE_HOT, 4, OneHotOfIndices, kOutputScale},
      {SCATTER_ND, 3, ScatterIntoZeros, kStored},
      {SEGMENT_SUM, 2, SegmentSum},
      {SPARSE_TO_DENSE, 4, SparseToDense, kStored},
      {UNSORTED_SEGMENT_MAX, 3,
       UnsortedSegments(ScatterParams::Reduction::kMax, Float::lowest(), Int::lowest())},
      {UNSORTED_SEGMENT_MIN, 3,
       UnsortedSegments(ScatterParams::Reduction::kMin, Float::max(), Int::max())},
      {UNSORTED_SEGMENT_PROD, 3, UnsortedSegments(ScatterParams::Reduction::kMul, 1, 1)},
      {UNSORTED_SEGMENT_SUM, 3, UnsortedSegments(ScatterParams::Reduction::kAdd, 0, 0)},
  };
}

}  // namespace strop::tflite
