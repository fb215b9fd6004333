// Fuses rotary embeddings that are decomposed into slices and arithmetic. Below, a and b are the
// halves of x along its last axis.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// The x of which the value is the first or the second half.
Value* WholeOfHalf(const Value* value, bool second) {
  const Node* node = value->producer;
  if (node == nullptr || !(node->Is(op::kSlice) || node->Is(op::kSplit))) return nullptr;
  Value* x = node->input(0);
  if (value->rank() < 1 || !value->type.shape->back().is_constant()) return nullptr;
  Shape doubled = *value->type.shape;
  const int64_t half = doubled.back().value();
  doubled.back() = 2 * half;
  if (half == 0 || x->type.shape != doubled) return nullptr;
  if (node->Is(op::kSplit)) {
    return node->outputs.size() == 2 && node->outputs[second ? 1 : 0] == value ? x : nullptr;
  }
  // The shape shows that the other axes are whole, unless they are reversed.
  const std::optional<Dims> starts = IntsOf(node->input(1));
  if (!starts) return nullptr;
  const std::optional<Dims> axes =
      node->input(3) ? IntsOf(node->input(3)) : AllAxes(std::ssize(*starts));
  if (!axes || (node->input(4) && IntsOf(node->input(4)) != Dims(starts->size(), 1)))
    return nullptr;
  for (size_t i = 0; i < axes->size(); ++i) {
    if (WrapAxis((*axes)[i], x->rank()) != x->rank() - 1) continue;
    return WrapAxis((*starts)[i], 2 * half) == (second ? half : 0) ? x : nullptr;
  }
  return nullptr;
}

bool JoinsTwoAlongLastAxis(const Node* node) {
  return node != nullptr && node->Is(op::kConcat) && node->inputs.size() == 2 &&
         node->output()->rank() > 0 &&
         WrapAxis(node->params.Get<ConcatParams>().axis, node->output()->rank()) ==
             node->output()->rank() - 1;
}

// The other operand, if the value is a product with this one.
Value* FactorOf(const Value* value, const Value* operand) {
  for (const Operands& product : OperandsOf(value, op::kMul)) {
    if (product.first == operand) return product.second;
  }
  return nullptr;
}

void ReplaceByRotation(Value* x, Value* cos, Value* sin, bool per_element,
                       const std::vector<Node*>& steps, Patch& patch) {
  if (!ProvablySameShape(cos, sin) || cos->rank() < 1 ||
      cos->type.shape->back() * (per_element ? 1 : 2) != x->type.shape->back()) {
    return patch.Decline("its angles are not one for each pair or element");
  }
  patch.Consume(steps);
  patch.Replace(patch.Add(op::kRotaryEmbedding, {x, cos, sin}, {.per_element = per_element}));
}

// x * cos + Concat(-b, a) * sin = RotaryEmbedding(x, cos, sin)
void RecognizeRotatedHalf(Node& node, Patch& patch) {
  if (!MakesFloat32(node)) return;
  for (const Operands& sum : OperandsOf(node.output(), op::kAdd)) {
    for (const auto& [product, rotated, sin] : OperandsOf(sum.second, op::kMul)) {
      Node* concat = rotated->producer;
      Node* neg = JoinsTwoAlongLastAxis(concat) ? ProducedBy(concat->input(0), op::kNeg) : nullptr;
      Value* x = neg != nullptr ? WholeOfHalf(neg->input(0), true) : nullptr;
      if (x == nullptr || WholeOfHalf(concat->input(1), false) != x) continue;
      if (Value* cos = FactorOf(sum.first, x)) {
        return ReplaceByRotation(x, cos, sin, /*per_element=*/true,
                                 {product, concat, neg, sum.first->producer}, patch);
      }
    }
  }
}

// Concat(a * cos - b * sin, b * cos + a * sin) = RotaryEmbedding(x, cos, sin)
void RecognizeTurnedHalves(Node& node, Patch& patch) {
  if (!JoinsTwoAlongLastAxis(&node) || !MakesFloat32(node)) return;
  Node* difference = ProducedBy(node.input(0), op::kSub);
  if (difference == nullptr) return;
  for (const auto& [a_cos, a, cos] : OperandsOf(difference->input(0), op::kMul)) {
    for (const auto& [b_sin, b, sin] : OperandsOf(difference->input(1), op::kMul)) {
      Value* x = WholeOfHalf(a, false);
      if (x == nullptr || WholeOfHalf(b, true) != x) continue;
      for (const auto& [sum, b_cos, a_sin] : OperandsOf(node.input(1), op::kAdd)) {
        if (FactorOf(b_cos, b) != cos || FactorOf(a_sin, a) != sin) continue;
        return ReplaceByRotation(x, cos, sin, /*per_element=*/false,
                                 {sum, a_sin->producer, b_cos->producer, difference, b_sin, a_cos},
                                 patch);
      }
    }
  }
}

}  // namespace

Pass RecognizeRotaryPass() {
  return {"recognize-rotary",
          "rotary embeddings made one node",
          {RecognizeRotatedHalf, RecognizeTurnedHalves}};
}

}  // namespace strop
