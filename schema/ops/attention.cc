
#include "schema/ops/attention.h"

#include <algorithm>
#include <array>

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Converts between an operand's stored axis order and [..., heads, rows, columns], either way.
Shape WithHeadsMoved(Shape sizes, bool interleaved) {
  if (interleaved) std::swap(sizes[sizes.size() - 3], sizes[sizes.size() - 2]);
  return sizes;
}

absl::Status InferAttention(Inference& node) {
  const auto& params = node.params<AttentionParams>();
  Shape output;
  std::array<Dim, kAttentionMaskInput> rows;
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    const bool interleaved = params.IsInterleaved(i);
    if (node.rank(i) < (interleaved ? 3 : 2)) {
      return Invalid("the shape ", ToString(node.shape(i)), " has too few axes");
    }
    const Shape shape = WithHeadsMoved(node.shape(i), interleaved);
    rows[i] = shape[shape.size() - 2];
    STROP_ASSIGN_OR_RETURN(output, Broadcast(output, Shape(shape.begin(), shape.end() - 2)));
  }
  output.insert(output.end(), {rows[0], rows[1]});
  for (int i = kAttentionMaskInput; i <= kAttentionAttendsInput; ++i) {
    if (!node.has_input(i)) continue;
    if (i == kAttentionAttendsInput && node.rank(i) > 0 && Differ(node.shape(i).back(), 1)) {
      return Invalid("the flags ", ToString(node.shape(i)), " are not one for each query");
    }
    absl::StatusOr<Shape> masked = Broadcast(output, node.shape(i));
    if (!masked.ok()) return WithContext(masked.status(), "the mask");
    output = *std::move(masked);
  }
  if (Differ(node.shape(0).back(), node.shape(1).back()) || Differ(output.back(), rows[2])) {
    return Invalid("the queries ", ToString(node.shape(0)), ", keys ", ToString(node.shape(1)),
                   " and values ", ToString(node.shape(2)), " do not fit together");
  }
  const int causal_scores = params.causal_fill.has_value() + params.causal_bias.has_value();
  if (causal_scores > (params.causal ? 1 : 0)) {
    return Invalid("causal_fill and causal_bias need causal, and exclude each other");
  }
  output.back() = node.shape(2).back();
  const bool interleaved = params.IsInterleaved(kInterleavedOutputBit);
  if (interleaved && output.size() < 3) return Invalid("its output has no heads to interleave");
  node.SetShape(WithHeadsMoved(std::move(output), interleaved));
  return absl::OkStatus();
}

// For an operand of the sizes `stored`, which is broadcast to `rank` batch axes and a matrix. Every
// axis of size 1 gets the stride 0. Returns the stride that the rows have if they are not repeated.
int64_t SetAttentionStrides(DimSpan stored, bool interleaved, size_t rank,
                            AttentionShape::Strides& strides) {
  std::array<int64_t, kMaxRank> all;
  const size_t missing = rank + 2 - stored.size();
  std::fill_n(all.begin(), missing, 0);
  const size_t row_axis = interleaved ? rank - 1 : rank;
  int64_t dense = 1;
  int64_t dense_row = 0;
  for (size_t axis = rank + 2; axis-- > missing;) {
    const int64_t size = stored[axis - missing];
    all[axis] = size == 1 ? 0 : dense;
    if (axis == row_axis) dense_row = dense;
    dense *= size;
  }
  if (interleaved) std::swap(all[rank - 1], all[rank]);
  for (size_t axis = 0; axis < rank; ++axis) strides.batch.push_back(all[axis]);
  strides.row = all[rank];
  strides.column = all[rank + 1];
  return dense_row;
}

LaterKeys LaterKeysOf(const AttentionParams& params) {
  if (params.causal_fill) return LaterKeys::kFilled;
  if (params.causal_bias) return LaterKeys::kBiased;
  return params.causal ? LaterKeys::kLeftOut : LaterKeys::kSeen;
}

double AttentionOperations(const Problem& problem) {
  const AttentionShape shape = AttentionShape::Of(problem);
  return 2.0 * static_cast<double>(ElementCount(shape.batch) * shape.queries) *
         static_cast<double>(shape.keys) * static_cast<double>(shape.depth + shape.value_depth);
}

}  // namespace

AttentionShape AttentionShape::Of(const Problem& problem) {
  const auto& params = problem.params.Get<AttentionParams>();
  const auto rows_of = [&](const Operand& operand, int bit) {
    return operand.dims[operand.dims.size() - (params.IsInterleaved(bit) ? 3 : 2)];
  };
  const Dims& output = problem.output().dims;
  const size_t rank = output.size() - 2;
  AttentionShape shape;
  for (size_t axis = 0; axis < rank; ++axis) shape.batch.push_back(output[axis]);
  if (params.IsInterleaved(kInterleavedOutputBit)) shape.batch.back() = output[rank];
  shape.queries = rows_of(problem.output(), kInterleavedOutputBit);
  shape.keys = rows_of(problem.input(2), 2);
  shape.depth = problem.input(1).dims.back();
  shape.value_depth = output.back();

  const auto set_matrix = [&](const Operand& operand, int bit, int64_t rows, Strides& strides) {
    const int64_t row = SetAttentionStrides(operand.dims, params.IsInterleaved(bit), rank, strides);
    strides.row = rows_of(operand, bit) == rows ? row : 0;
    strides.column = 1;
  };
  set_matrix(problem.input(0), 0, shape.queries, shape.q);
  set_matrix(problem.input(1), 1, shape.keys, shape.k);
  set_matrix(problem.input(2), 2, shape.keys, shape.v);
  set_matrix(problem.output(), kInterleavedOutputBit, shape.queries, shape.y);
  int input = kAttentionMaskInput;
  for (Strides* mask : {&shape.mask, &shape.second_mask, &shape.keeps, &shape.attends}) {
    const DimSpan dims = problem.has_input(input) ? DimSpan(problem.input(input).dims) : DimSpan();
    SetAttentionStrides(dims, /*interleaved=*/false, rank, *mask);
    ++input;
  }
  shape.query_scale = params.query_scale.value_or(1);
  shape.scale = params.scale;
  shape.later_keys = LaterKeysOf(params);
  shape.later_score = params.causal_fill.value_or(params.causal_bias.value_or(0));
  shape.clears_nan = params.clears_nan;
  return shape;
}

void DefineAttentionOp(OpList& ops) {
  ops.push_back({.id = op::kAttention,
                 .signature = "F F F F? F? b? b? -> F",
                 .infer = InferAttention,
                 .operations = AttentionOperations,
                 .flushes_subnormals = true});
}

}  // namespace strop
