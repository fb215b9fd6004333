// Reshape elimination: merges consecutive reshapes, and replaces computed shapes by constants.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/movement/reshaping.h"

namespace strop {
namespace {

// Whether the node is a Reshape whose computed shape has no 0 that copies an input dimension, so
// that it can be applied to another input.
bool CopiesNoSize(const Node& node) {
  if (!node.Is(op::kReshape) || !node.input(1)->elements) return false;
  return node.params.Get<ReshapeParams>().allowzero ||
         std::ranges::all_of(*node.input(1)->elements, [](const Dim& size) {
           return size == -1 || (size != 0 && size.IsNonNegative());
         });
}

// reshape(reshape(x)) = x or Reshape(x, shape), and Reshape(x, computed) = Reshape(x, constant)
void MergeReshapeChain(Node& node, Patch& patch) {
  if (!node.op->reshapes || !node.output()->type.shape) return;
  Value* input = node.input(0);
  const bool chained = input->producer != nullptr && input->producer->op->reshapes;
  const bool computed = node.input(1) != nullptr && !node.input(1)->constant;
  if (!chained && !computed) return;
  if (chained) input = input->producer->input(0);
  // Keep a data-dependent shape: it may be invalid at run time, which must still be an error.
  if (computed && !node.input(1)->elements) return;
  if (ProvablySameShape(input, node.output())) return patch.Replace(input);
  if (const std::optional<Dims> shape = ReshapeTarget(*input, *node.output()->type.shape)) {
    patch.Replace(patch.Add(op::kReshape, {input, patch.Ints(*shape)}));
  } else if (chained && CopiesNoSize(node)) {
    patch.Replace(patch.Add(op::kReshape, {input, node.input(1)}, {.allowzero = true}));
  }
}

// swap(Reshape(Transpose(x))) = Reshape(swap(Transpose(x))), where swap exchanges the last two axes
// and the Reshape leaves those alone. The transposes then merge.
void SwapBeforeReshaping(Node& node, Patch& patch) {
  const std::optional<Dims> order = PermutationBehind(node.output());
  if (!order || order->size() < 2 || *order != LastTwoSwapped(std::ssize(*order))) return;
  Node* reshape = node.input(0)->producer;
  if (reshape == nullptr || !reshape->op->reshapes) return;
  Value* inner = reshape->input(0);
  if (!PermutationBehind(inner) || inner->rank() < 2) return;
  const Shape& before = *inner->type.shape;
  if (!std::equal(before.rbegin(), before.rbegin() + 2, node.input(0)->type.shape->rbegin()))
    return;

  patch.Consume(reshape);
  Value* swapped = patch.Transpose(inner, LastTwoSwapped(inner->rank()));
  if (const std::optional<Dims> shape = ReshapeTarget(*swapped, *node.output()->type.shape)) {
    patch.Replace(patch.Add(op::kReshape, {swapped, patch.Ints(*shape)}));
  } else if (CopiesNoSize(*reshape)) {
    Value* sizes = patch.Add(op::kGather, {reshape->input(1), patch.Ints(*order)});
    patch.Replace(patch.Add(op::kReshape, {swapped, sizes}, {.allowzero = true}));
  }
}

}  // namespace

Pass MergeReshapesPass() {
  return {"merge-reshapes",
          "reshapes merged or given a constant shape",
          {MergeReshapeChain, SwapBeforeReshaping}};
}

}  // namespace strop
