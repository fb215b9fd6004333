#include "schema/graph/problem.h"

#include <algorithm>

#include "schema/graph/op_def.h"

namespace strop {
namespace {

Operand OperandOf(const Value* value) {
  if (value == nullptr) return {};
  return {.present = true,
          .type = value->type.element,
          .dims = value->dims().value(),
          .constant = value->constant,
          .quantization = value->type.quantization};
}

}  // namespace

Problem Problem::Of(const Node& node) {
  Problem problem{.op = node.op, .params = node.params, .strictness = node.strictness};
  for (const Value* input : node.inputs) problem.inputs.push_back(OperandOf(input));
  for (const Value* output : node.outputs) problem.outputs.push_back(OperandOf(output));
  return problem;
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
