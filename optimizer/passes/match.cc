#include "optimizer/passes/match.h"

#include <algorithm>

#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/transpose.h"

namespace strop {

Node* ProducedBy(const Value* value, OpId op) {
  Node* producer = value != nullptr ? value->producer : nullptr;
  return producer != nullptr && producer->Is(op) ? producer : nullptr;
}

std::vector<Value*> InputsWith(const Node& node, size_t index, Value* input) {
  std::vector<Value*> inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = input;
  return inputs;
}

std::optional<double> ScalarOf(const Value* value) {
  if (value == nullptr || !value->constant || value->constant.count() != 1) return std::nullopt;
  return value->constant.Load().Read<double>()[0];
}

std::optional<Dims> IntsOf(const Value* value) {
  if (value == nullptr || !value->constant || !IsInteger(value->type.element)) return std::nullopt;
  const std::vector<int64_t> values = value->constant.Load().ToInts();
  return Dims(values.begin(), values.end());
}

bool ProvablySameShape(const Value* a, const Value* b) {
  return a != nullptr && b != nullptr && a->type.shape && a->type.shape == b->type.shape;
}

std::optional<std::vector<double>> PerChannel(const Value* value, int64_t rank, int64_t axis,
                                              int64_t channels) {
  if (value == nullptr || !value->constant || value->rank() > rank) return std::nullopt;
  if (const std::optional<double> scalar = ScalarOf(value)) {
    return std::vector<double>(channels, *scalar);
  }
  const int64_t own_axis = axis - (rank - value->rank());
  if (own_axis < 0 || value->constant.dims()[own_axis] != channels ||
      value->constant.count() != channels) {
    return std::nullopt;
  }
  return value->constant.Load().ToDoubles();
}

std::optional<Dims> PadAmounts(const Node& pad) {
  const std::optional<Dims> axes = NamedAxes(pad);
  const std::optional<Dims> pads = IntsOf(pad.input(1));
  if (!axes || !pads || pads->size() != 2 * axes->size()) return std::nullopt;
  const int64_t rank = pad.input(0)->rank();
  Dims amounts(2 * rank, 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    amounts[(*axes)[i]] = (*pads)[i];
    amounts[rank + (*axes)[i]] = (*pads)[axes->size() + i];
  }
  return amounts;
}

Value* OnlyVariableOperand(const Node& node) {
  const bool is_arithmetic =
      node.Is(op::kAdd) || node.Is(op::kSub) || node.Is(op::kMul) || node.Is(op::kDiv);
  if (!is_arithmetic && node.op->as_activation == nullptr) return nullptr;
  const auto varies = [](const Value* input) { return input != nullptr && !input->constant; };
  if (!IsFloat(node.output()->type.element) || std::ranges::count_if(node.inputs, varies) != 1)
    return nullptr;
  Value* operand = *std::ranges::find_if(node.inputs, varies);
  return ProvablySameShape(operand, node.output()) ? operand : nullptr;
}

std::vector<Operands> OperandsOf(const Value* value, OpId op) {
  Node* node = ProducedBy(value, op);
  if (node == nullptr || node->inputs.size() != 2) return {};
  std::vector<Operands> orders = {{node, node->input(0), node->input(1)}};
  if (op == op::kAdd || op == op::kMul || op == op::kMin || op == op::kMax || op == op::kEqual) {
    orders.push_back({node, node->input(1), node->input(0)});
  }
  return orders;
}

std::optional<WithScalar> WithScalarOperand(const Value* value, OpId op) {
  for (const auto& [node, operand, constant] : OperandsOf(value, op)) {
    const std::optional<double> scalar = ScalarOf(constant);
    if (scalar && constant->rank() <= std::max<int64_t>(operand->rank(), 0)) {
      return WithScalar{node, operand, *scalar};
    }
  }
  return std::nullopt;
}

Value* Inverted(const Value* value) {
  if (const Node* node = ProducedBy(value, op::kReciprocal)) return node->input(0);
  if (const Node* node = ProducedBy(value, op::kDiv); node && ScalarOf(node->input(0)) == 1) {
    return node->input(0)->rank() <= node->input(1)->rank() ? node->input(1) : nullptr;
  }
  const std::optional<WithScalar> power = WithScalarOperand(value, op::kPow);
  return power && power->scalar == -1 ? power->operand : nullptr;
}

std::optional<KeptReduction> ReductionBehind(const Value* value, OpId op) {
  if (value == nullptr || value->producer == nullptr) return std::nullopt;
  std::vector<Node*> nodes;
  if (value->producer->op->reshapes) nodes.push_back(value->producer);
  Node* reduction = ProducedBy(nodes.empty() ? value : nodes.front()->input(0), op);
  std::optional<Dims> axes = reduction != nullptr ? NamedAxes(*reduction) : std::nullopt;
  if (!axes || axes->empty()) return std::nullopt;
  Shape kept = *reduction->input(0)->type.shape;
  for (const int64_t axis : *axes) kept[axis] = 1;
  if (value->type.shape != kept) return std::nullopt;
  nodes.push_back(reduction);
  std::ranges::sort(*axes);
  return KeptReduction{std::move(nodes), reduction->input(0), *std::move(axes)};
}

std::optional<Dims> PermutationBehind(const Value* value) {
  const Node* transpose = ProducedBy(value, op::kTranspose);
  if (transpose == nullptr || value->rank() < 0) return std::nullopt;
  return transpose->params.Get<TransposeParams>().Permutation(value->rank());
}

Dims LastTwoSwapped(int64_t rank) {
  Dims axes = AllAxes(rank);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

std::optional<Dims> ReshapeTarget(const Value& input, const Shape& target) {
  constexpr int64_t kCopy = 0;
  constexpr int64_t kRest = -1;
  Dims copying;
  Dims inferring;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    const Dim& size = target[axis];
    if (size == 0) return std::nullopt;
    const bool same = axis < input.rank() && (*input.type.shape)[axis] == size;
    copying.push_back(size.is_constant() ? size.value() : same ? kCopy : kRest);
    inferring.push_back(size.is_constant() ? size.value() : kRest);
  }
  // Use either 0 (copy) or -1 (infer), never both: if a copied dimension is 0 at run time, the
  // other cannot be inferred.
  if (std::ranges::count(copying, kRest) == 0) return copying;
  if (std::ranges::count(inferring, kRest) == 1) return inferring;
  return std::nullopt;
}

}  // namespace strop
