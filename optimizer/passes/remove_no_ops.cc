// Nodes whose output is one of their inputs.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

bool HasOnly(const std::optional<Dims>& list, int64_t wanted) {
  return list && std::ranges::count(*list, wanted) == std::ssize(*list);
}

// For a node whose output has the type and shape of its input 0.
bool MovesNothing(const Node& node) {
  if (node.op->reshapes || node.Is("Cast") || node.Is("Expand") || node.Is("Tile")) return true;
  if (node.Is("Concat") || node.Is("Split")) return true;
  if (node.Is("Pad")) return HasOnly(IntsOf(node.input(1)), 0);
  if (node.Is("Slice")) return node.input(4) == nullptr || HasOnly(IntsOf(node.input(4)), 1);
  if (node.Is("Transpose"))
    return IsIdentity(TransposePermutation(node.attrs, node.output()->rank()));
  return false;
}

// op(x) = x
void RemoveIdleMovement(Node& node, Patch& patch) {
  Value* input = node.input(0);
  if (input == nullptr || node.outputs.size() != 1) return;
  if (node.Is("Identity") || (input->type.element == node.output()->type.element &&
                              ProvablySameShape(input, node.output()) && MovesNothing(node))) {
    patch.Replace(input);
  }
}

// x + 0 = 0 + x = x - 0 = x * 1 = 1 * x = x / 1 = x ^ 1 = x, and so with true for And and false for
// Or
void RemoveNeutralArithmetic(Node& node, Patch& patch) {
  const bool adds = node.Is("Add") || node.Is("Sub") || node.Is("Or");
  const bool commutes = node.Is("Add") || node.Is("Mul") || node.Is("And") || node.Is("Or");
  if (!adds && !commutes && !node.Is("Div") && !node.Is("Pow")) return;
  for (int kept = 0; kept < (commutes ? 2 : 1); ++kept) {
    if (ScalarOf(node.input(1 - kept)) == (adds ? 0 : 1) &&
        ProvablySameShape(node.input(kept), node.output())) {
      return patch.Replace(node.input(kept));
    }
  }
}

}  // namespace

Pass RemoveNoOpsPass() {
  return {"remove-no-ops",
          "nodes that change nothing removed",
          {RemoveIdleMovement, RemoveNeutralArithmetic}};
}

}  // namespace strop
