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
  const auto rows_of = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - 1); };
  STROP_ASSIGN_OR_RETURN(Shape output,
                         Broadcast(rows_of(node.shape()),
                                   looks_up ? node.shape(kRotaryPositionsInput) : rows_of(cos)));
  const Dim turned = node.params<RotaryParams>().per_element ? cos.back() : cos.back() * 2;
  const Dim& depth = node.shape().back();
  if (turned.is_constant() &&
      (turned.value() % 2 != 0 || (depth.is_constant() && turned.value() > depth.value()))) {
    return Invalid("it cannot turn ", turned.value(), " of ", depth.ToString(),
                   " elements in pairs");
  }
  output.push_back(depth);
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

}  // namespace

void DefineRotaryOp(OpList& ops) {
  ops.push_back({.id = op::kRotaryEmbedding, .signature = "F F F I? -> F", .infer = InferRotary});
}

}  // namespace strop
