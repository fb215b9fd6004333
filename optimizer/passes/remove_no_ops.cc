// No-op elimination: removes identities, and arithmetic with a neutral element.
#include <algorithm>
#include <array>
#include <limits>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

bool HasOnly(const std::optional<Dims>& list, int64_t wanted) {
  return list && std::ranges::count(*list, wanted) == std::ssize(*list);
}

// Whether the node is an identity, given that its output has the type and shape of its input 0.
bool MovesNothing(const Node& node) {
  if (node.op->reshapes || node.Is(op::kExpand) || node.Is(op::kTile)) return true;
  if (node.Is(op::kConcat) || node.Is(op::kSplit)) return true;
  if (node.Is(op::kPad)) return HasOnly(IntsOf(node.input(1)), 0);
  if (node.Is(op::kSlice)) return node.input(4) == nullptr || HasOnly(IntsOf(node.input(4)), 1);
  if (node.Is(op::kTranspose))
    return IsIdentity(node.params.Get<TransposeParams>().Permutation(node.output()->rank()));
  return false;
}

// op(x) = x
void RemoveIdleMovement(Node& node, Patch& patch) {
  Value* input = node.input(0);
  if (input == nullptr || node.outputs.size() != 1) return;
  if (input->type.element != node.output()->type.element) return;
  if (node.Is(op::kIdentity) || node.Is(op::kCast) ||
      (ProvablySameShape(input, node.output()) && MovesNothing(node))) {
    patch.Replace(input);
  }
}

struct NeutralOperand {
  OpId op;
  double value;
  bool commutes;
};

constexpr double kNeutralBound = std::numeric_limits<double>::infinity();
constexpr std::array<NeutralOperand, 9> kNeutralOperands = {{{op::kAdd, 0, true},
                                                             {op::kSub, 0, false},
                                                             {op::kMul, 1, true},
                                                             {op::kDiv, 1, false},
                                                             {op::kPow, 1, false},
                                                             {op::kAnd, 1, true},
                                                             {op::kOr, 0, true},
                                                             {op::kMin, kNeutralBound, true},
                                                             {op::kMax, -kNeutralBound, true}}};

// x + 0 = x * 1 = max(x, -inf) = x, and the like
void RemoveNeutralArithmetic(Node& node, Patch& patch) {
  const auto* neutral = std::ranges::find(kNeutralOperands, OpId(node.op->id), &NeutralOperand::op);
  if (neutral == kNeutralOperands.end() || node.inputs.size() != 2) return;
  for (int kept = 0; kept < (neutral->commutes ? 2 : 1); ++kept) {
    if (ScalarOf(node.input(1 - kept)) == neutral->value &&
        ProvablySameShape(node.input(kept), node.output())) {
      return patch.Replace(node.input(kept));
    }
  }
}

// x * 0 = 0, for integers. Exporters add such a product to keep an input that nothing else reads.
void RemoveProductWithZero(Node& node, Patch& patch) {
  const Value& product = *node.output();
  if (IsFloat(product.type.element) || !product.dims() || ElementCount(*product.dims()) != 1)
    return;
  if (node.Is(op::kMul) && (ScalarOf(node.input(0)) == 0 || ScalarOf(node.input(1)) == 0)) {
    patch.Replace(patch.AddConstant(Tensor::Zeros(product.type.element, *product.dims())));
  }
}

}  // namespace

Pass RemoveNoOpsPass() {
  return {.name = "remove-no-ops",
          .summary = "nodes that change nothing removed",
          .rules = {RemoveIdleMovement, RemoveNeutralArithmetic, RemoveProductWithZero},
          .is_local = true};
}

}  // namespace strop
