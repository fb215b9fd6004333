#include "schema/graph/problem.h"

#include <algorithm>

#include "schema/graph/inference.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

Operand OperandOf(const Value* value, bool is_shaping = false) {
  if (value == nullptr) return {};
  Operand operand{.present = true,
                  .type = value->type.element,
                  .dims = value->dims().value(),
                  .constant = value->constant,
                  .quantization = value->type.quantization,
                  .dynamic_axes = value->dynamic_axes};
  if (value->constant && (is_shaping || operand.count() <= kMostTrackedElements)) {
    operand.known = value->constant.Load().bytes().shared();
  } else if (is_shaping) {
    operand.known = value->contents;
  }
  return operand;
}

}  // namespace

size_t Operand::byte_size() const {
  return (layout.block() == 0 ? count() : ElementCount(layout.PhysicalDims(dims))) * SizeOf(type);
}

Dims Operand::KnownInts() const {
  Dims numbers(count());
  const ElementReader<int64_t> reader = ReadKnown<int64_t>();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = reader[i];
  return numbers;
}

Problem Problem::Of(const Node& node) {
  Problem problem{.op = node.op, .params = node.params, .strictness = node.strictness};
  problem.inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) {
    problem.inputs.push_back(OperandOf(input, node.op->IsShapingInput(problem.inputs.size())));
  }
  for (const Value* output : node.outputs) problem.outputs.push_back(OperandOf(output));
  return problem;
}

bool Problem::has_empty_operand() const {
  return output().is_empty() || std::ranges::any_of(inputs, &Operand::is_empty);
}

bool Problem::is_dynamic() const {
  const auto varies = [](const Operand& operand) {
    return operand.dynamic_axes != 0 || (operand.known != nullptr && !operand.constant);
  };
  return std::ranges::any_of(inputs, varies) || std::ranges::any_of(outputs, varies);
}

double Problem::Operations() const {
  if (op->operations != nullptr) return op->operations(*this);
  return static_cast<double>(std::max(output().count(), has_input(0) ? input().count() : 0));
}

double Problem::BytesMoved() const {
  double bytes = 0;
  for (const auto* operands : {&inputs, &outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.present) bytes += static_cast<double>(operand.byte_size());
    }
  }
  return bytes;
}

}  // namespace strop
