// Fuses a softmax that is decomposed into Exp, ReduceSum and a division.
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// exp(x) / sum(exp(x)) = Softmax(x)
void RecognizeSoftmax(Node& node, Patch& patch) {
  if (!MakesFloat32(node)) return;
  const bool divides = node.Is(op::kDiv);
  for (const auto& [unused, powers, factor] :
       OperandsOf(node.output(), divides ? op::kDiv : op::kMul)) {
    Node* exp = ProducedBy(powers, op::kExp);
    const auto sum = ReductionBehind(divides ? factor : Inverted(factor), op::kReduceSum);
    if (exp == nullptr || !sum || sum->input != powers) continue;
    if (sum->axes.size() != 1) return patch.Decline("it sums over several axes");
    patch.Consume(exp);
    patch.Consume(sum->nodes);
    if (!divides) patch.Consume(factor->producer);
    return patch.Replace(patch.Add(op::kSoftmax, {exp->input(0)}, {.axis = sum->axes.front()}));
  }
}

// Softmax(x - max(x)) = Softmax(x)
void DropSoftmaxShift(Node& node, Patch& patch) {
  const Node* difference = node.Is(op::kSoftmax) ? ProducedBy(node.input(0), op::kSub) : nullptr;
  if (difference == nullptr) return;
  Value* x = difference->input(0);
  const std::optional<KeptReduction> largest =
      ReductionBehind(difference->input(1), op::kReduceMax);
  if (!largest || largest->input != x) return;
  if (largest->axes != Dims{WrapAxis(node.params.Get<SoftmaxParams>().axis, x->rank())}) {
    return patch.Decline("the maximum is taken along other axes");
  }
  patch.Replace(patch.Rebuild(node, {x}, node.params));
}

}  // namespace

Pass RecognizeSoftmaxPass() {
  return {"recognize-softmax",
          "softmaxes made one node, or rid of a subtracted maximum",
          {RecognizeSoftmax, DropSoftmaxShift}};
}

}  // namespace strop
