#include "schema/ops/attention.h"

#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferAttention(Inference& node) {
  Shape output;
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    const Shape& shape = node.shape(i);
    if (shape.size() < 2) return Invalid("the shape ", ToString(shape), " holds no matrix");
    STROP_ASSIGN_OR_RETURN(output, Broadcast(output, Shape(shape.begin(), shape.end() - 2)));
  }
  const auto rows = [&](int input) { return node.shape(input)[node.rank(input) - 2]; };
  if (Differ(node.shape(0).back(), node.shape(1).back()) || Differ(rows(1), rows(2))) {
    return Invalid("the queries ", ToString(node.shape(0)), ", keys ", ToString(node.shape(1)),
                   " and values ", ToString(node.shape(2)), " do not fit together");
  }
  output.insert(output.end(), {rows(0), rows(1)});
  if (node.has_input(kAttentionMaskInput)) {
    STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(kAttentionMaskInput), output, "the mask"));
  }
  output.back() = node.shape(2).back();
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

double AttentionOperations(const Problem& problem) {
  const AttentionShape shape = AttentionShape::Of(problem);
  return 2.0 * static_cast<double>(ElementCount(shape.batch) * shape.queries) *
         static_cast<double>(shape.keys) * static_cast<double>(shape.depth + shape.value_depth);
}

}  // namespace

AttentionShape AttentionShape::Of(const Problem& problem) {
  const Dims& output = problem.output().dims;
  const Dims& k = problem.input(1).dims;
  AttentionShape shape{.batch = Dims(output.begin(), output.end() - 2),
                       .queries = output[output.size() - 2],
                       .keys = k[k.size() - 2],
                       .depth = k.back(),
                       .value_depth = output.back(),
                       .scale = problem.attrs.Float("scale"),
                       .causal = problem.attrs.Flag("causal")};
  const auto strides_of = [&](DimSpan dims, int64_t rows, int64_t columns) {
    Dims target = shape.batch;
    target.insert(target.end(), {rows, columns});
    return BroadcastStrides(dims, target);
  };
  shape.q_strides = strides_of(problem.input(0).dims, shape.queries, shape.depth);
  shape.k_strides = strides_of(k, shape.keys, shape.depth);
  shape.v_strides = strides_of(problem.input(2).dims, shape.keys, shape.value_depth);
  const bool masked = problem.has_input(kAttentionMaskInput);
  shape.mask_strides = strides_of(masked ? problem.input(kAttentionMaskInput).dims : Dims(),
                                  shape.queries, shape.keys);
  shape.mask_query_stride = shape.mask_strides[shape.batch.size()];
  shape.mask_key_stride = shape.mask_strides.back();
  for (Dims* strides :
       {&shape.q_strides, &shape.k_strides, &shape.v_strides, &shape.mask_strides}) {
    strides->resize(shape.batch.size());
  }
  return shape;
}

void DefineAttentionOp(OpList& ops) {
  ops.push_back({.name = "Attention",
                 .signature = "F F F F? -> F",
                 .attributes = {Defaulted("scale", 1.0F), Defaulted("causal", 0)},
                 .infer = InferAttention,
                 .operations = AttentionOperations});
}

}  // namespace strop
