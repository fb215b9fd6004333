#include "schema/ops/attention.h"

#include <array>

#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

bool IsInterleaved(const Attributes& attrs, int bit) {
  return ((attrs.Int("interleaved") >> bit) & 1) != 0;
}

// Between the order of axes in which an operand is stored and [..., heads, rows, columns].
template <typename Sizes>
Sizes WithHeadsMoved(Sizes sizes, bool interleaved) {
  if (interleaved) std::swap(sizes[sizes.size() - 3], sizes[sizes.size() - 2]);
  return sizes;
}

absl::Status InferAttention(Inference& node) {
  Shape output;
  std::array<Dim, kAttentionMaskInput> rows;
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    const bool interleaved = IsInterleaved(node.attrs(), i);
    if (node.rank(i) < (interleaved ? 3 : 2)) {
      return Invalid("the shape ", ToString(node.shape(i)), " has too few axes");
    }
    const Shape shape = WithHeadsMoved(node.shape(i), interleaved);
    rows[i] = shape[shape.size() - 2];
    STROP_ASSIGN_OR_RETURN(output, Broadcast(output, Shape(shape.begin(), shape.end() - 2)));
  }
  if (Differ(node.shape(0).back(), node.shape(1).back()) || Differ(rows[1], rows[2])) {
    return Invalid("the queries ", ToString(node.shape(0)), ", keys ", ToString(node.shape(1)),
                   " and values ", ToString(node.shape(2)), " do not fit together");
  }
  const Shape mask =
      node.has_input(kAttentionMaskInput) ? node.shape(kAttentionMaskInput) : Shape();
  if (mask.size() > 2) {
    STROP_ASSIGN_OR_RETURN(output, Broadcast(output, Shape(mask.begin(), mask.end() - 2)));
  }
  output.insert(output.end(), {rows[0], rows[1]});
  STROP_RETURN_IF_ERROR(CheckBroadcastsTo(mask, output, "the mask"));
  output.back() = node.shape(2).back();
  const bool interleaved = IsInterleaved(node.attrs(), kInterleavedOutputBit);
  if (interleaved && output.size() < 3) return Invalid("its output has no heads to interleave");
  node.SetShape(WithHeadsMoved(std::move(output), interleaved));
  return absl::OkStatus();
}

// `stored` are the operand's own sizes, and `rank` is the number of batch axes.
AttentionShape::Strides AttentionStrides(const Dims& stored, bool interleaved, size_t rank) {
  Dims strides = WithHeadsMoved(DenseStrides(stored), interleaved);
  const Dims dims = WithHeadsMoved(stored, interleaved);
  for (size_t axis = 0; axis + 2 < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank + 2 - strides.size(), 0);
  return {Dims(strides.begin(), strides.end() - 2), strides[rank], strides.back()};
}

double AttentionOperations(const Problem& problem) {
  const AttentionShape shape = AttentionShape::Of(problem);
  return 2.0 * static_cast<double>(ElementCount(shape.batch) * shape.queries) *
         static_cast<double>(shape.keys) * static_cast<double>(shape.depth + shape.value_depth);
}

}  // namespace

AttentionShape AttentionShape::Of(const Problem& problem) {
  const Attributes& attrs = problem.attrs;
  const bool interleaved = IsInterleaved(attrs, kInterleavedOutputBit);
  const Dims output = WithHeadsMoved(problem.output().dims, interleaved);
  const Dims k = WithHeadsMoved(problem.input(1).dims, IsInterleaved(attrs, 1));
  const size_t rank = output.size() - 2;
  const auto input_strides = [&](int i) {
    return AttentionStrides(problem.input(i).dims, IsInterleaved(attrs, i), rank);
  };
  Dims scores = output;
  scores.back() = k[k.size() - 2];
  const bool masked = problem.has_input(kAttentionMaskInput);
  const Dims mask =
      BroadcastStrides(masked ? problem.input(kAttentionMaskInput).dims : Dims(), scores);
  return {.batch = Dims(output.begin(), output.end() - 2),
          .queries = output[rank],
          .keys = scores.back(),
          .depth = k.back(),
          .value_depth = output.back(),
          .q = input_strides(0),
          .k = input_strides(1),
          .v = input_strides(2),
          .mask = {Dims(mask.begin(), mask.end() - 2), mask[rank], mask.back()},
          .y = AttentionStrides(problem.output().dims, interleaved, rank),
          .scale = attrs.Float("scale"),
          .causal = attrs.Flag("causal"),
          .clears_nan = attrs.Flag("clears_nan")};
}

void DefineAttentionOp(OpList& ops) {
  ops.push_back({.name = "Attention",
                 .signature = "F F F F? -> F",
                 .attributes = {Defaulted("scale", 1.0F), Defaulted("causal", 0),
                                Defaulted("clears_nan", 0), Defaulted("interleaved", 0)},
                 .infer = InferAttention,
                 .operations = AttentionOperations});
}

}  // namespace strop
