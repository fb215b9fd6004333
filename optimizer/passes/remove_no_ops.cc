// No-op elimination: removes identities, and arithmetic with a neutral element.
#include <algorithm>
#include <array>
#include <limits>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

bool HasOnly(const std::optional<Dims>& list, int64_t wanted) {
  return list && std::ranges::count(*list, wanted) == std::ssize(*list);
}

// Whether the node is an identity, given that its output has the type and shape of its input 0.
bool MovesNothing(const Node& node) {
  if (node.op->reshapes || node.Is("Expand") || node.Is("Tile")) return true;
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
  if (input->type.element != node.output()->type.element) return;
  if (node.Is("Identity") || node.Is("Cast") ||
      (ProvablySameShape(input, node.output()) && MovesNothing(node))) {
    patch.Replace(input);
  }
}

struct NeutralOperand {
  absl::string_view op;
  double value;
  bool commutes;
};

constexpr double kNeutralBound = std::numeric_limits<double>::infinity();
constexpr std::array<NeutralOperand, 9> kNeutralOperands = {{{"Add", 0, true},
                                                             {"Sub", 0, false},
                                                             {"Mul", 1, true},
                                                             {"Div", 1, false},
                                                             {"Pow", 1, false},
                                                             {"And", 1, true},
                                                             {"Or", 0, true},
                                                             {"Min", kNeutralBound, true},
                                                             {"Max", -kNeutralBound, true}}};

// x + 0 = x * 1 = max(x, -inf) = x, and the like
void RemoveNeutralArithmetic(Node& node, Patch& patch) {
  const auto* neutral = std::ranges::find(kNeutralOperands, node.op->name, &NeutralOperand::op);
  if (neutral == kNeutralOperands.end() || node.inputs.size() != 2) return;
  for (int kept = 0; kept < (neutral->commutes ? 2 : 1); ++kept) {
    if (ScalarOf(node.input(1 - kept)) == neutral->value &&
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
