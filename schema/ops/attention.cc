
#include "schema/ops/attention.h"

#include <array>

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Converts between an operand's stored axis order and [..., heads, rows, columns], either way.
template <typename Sizes>
Sizes WithHeadsMoved(Sizes sizes, bool interleaved) {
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

// `stored` are the operand's own sizes. It is broadcast to `rank` batch axes and `rows` rows.
AttentionShape::Strides AttentionStrides(const Dims& stored, bool interleaved, size_t rank,
                                         int64_t rows) {
  Dims strides = WithHeadsMoved(DenseStrides(stored), interleaved);
  const Dims dims = WithHeadsMoved(stored, interleaved);
  for (size_t axis = 0; axis + 2 < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank + 2 - strides.size(), 0);
  return {Dims(strides.begin(), strides.end() - 2),
          dims[dims.size() - 2] == rows ? strides[rank] : 0, strides.back()};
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
  const bool interleaved = params.IsInterleaved(kInterleavedOutputBit);
  const Dims output = WithHeadsMoved(problem.output().dims, interleaved);
  const Dims v = WithHeadsMoved(problem.input(2).dims, params.IsInterleaved(2));
  const size_t rank = output.size() - 2;
  const int64_t queries = output[rank];
  const int64_t keys = v[v.size() - 2];
  const auto input_strides = [&](int i, int64_t rows) {
    return AttentionStrides(problem.input(i).dims, params.IsInterleaved(i), rank, rows);
  };
  Dims scores = output;
  scores.back() = keys;
  const auto mask_strides = [&](int i) -> Strides {
    const Dims all =
        BroadcastStrides(problem.has_input(i) ? problem.input(i).dims : Dims(), scores);
    return {Dims(all.begin(), all.end() - 2), all[rank], all.back()};
  };
  return {.batch = Dims(output.begin(), output.end() - 2),
          .queries = queries,
          .keys = keys,
          .depth = problem.input(1).dims.back(),
          .value_depth = output.back(),
          .q = input_strides(0, queries),
          .k = input_strides(1, keys),
          .v = input_strides(2, keys),
          .mask = mask_strides(kAttentionMaskInput),
          .second_mask = mask_strides(kAttentionSecondMaskInput),
          .keeps = mask_strides(kAttentionKeepsInput),
          .attends = mask_strides(kAttentionAttendsInput),
          .y = AttentionStrides(problem.output().dims, interleaved, rank, queries),
          .query_scale = params.query_scale.value_or(1),
          .scale = params.scale,
          .later_keys = LaterKeysOf(params),
          .later_score = params.causal_fill.value_or(params.causal_bias.value_or(0)),
          .clears_nan = params.clears_nan};
}

void DefineAttentionOp(OpList& ops) {
  ops.push_back({.id = op::kAttention,
                 .signature = "F F F F? F? b? b? -> F",
                 .infer = InferAttention,
                 .operations = AttentionOperations,
                 .flushes_subnormals = true});
}

}  // namespace strop
