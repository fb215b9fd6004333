#include "schema/ops/rotary.h"

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferRotary(Inference& node) {
  const bool looks_up = node.has_input(kRotaryPositionsInput);
  const Shape& cos = node.shape(1);
  if (node.rank() < 1 || (looks_up ? cos.size() != 2 : cos.empty())) {
    return Invalid("it cannot turn ", ToString(node.shape()), " by cosines ", ToString(cos));
  }
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), cos, "the table of sines"));
  const Shape rows(node.shape().begin(), node.shape().end() - 1);
  STROP_RETURN_IF_ERROR(
      looks_up ? CheckBroadcastsTo(node.shape(kRotaryPositionsInput), rows, "the list of positions")
               : CheckBroadcastsTo(Shape(cos.begin(), cos.end() - 1), rows, "the list of angles"));
  const Dim turned = node.params<RotaryParams>().per_element ? cos.back() : cos.back() * 2;
  const Dim& depth = node.shape().back();
  if (turned.is_constant() &&
      (turned.value() % 2 != 0 || (depth.is_constant() && turned.value() > depth.value()))) {
    return Invalid("it cannot turn ", turned.value(), " of ", depth.ToString(),
                   " elements in pairs");
  }
  return InferSameShape(node);
}

}  // namespace

void DefineRotaryOp(OpList& ops) {
  ops.push_back({.id = op::kRotaryEmbedding, .signature = "F F F I? -> F", .infer = InferRotary});
}

}  // namespace strop
