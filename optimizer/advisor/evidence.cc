#include "optimizer/advisor/evidence.h"

#include <algorithm>

#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/transpose.h"

namespace strop {

absl::string_view NarrowTypeName(DataType type) {
  if (!IsFloat(type)) return "int8";
  return type == DataType::kF16 ? "f16" : "bf16";
}

double Evidence::NodeSeconds() const {
  double seconds = 0;
  for (const PlannedNode& node : nodes) seconds += node.seconds;
  return seconds;
}

bool Evidence::IsQuantized() const {
  return std::ranges::any_of(nodes, [](const PlannedNode& node) {
    return node.step->problem.Is(op::kQuantizeLinear) || ComputesOnIntegers(*node.step);
  });
}

std::string MainOp(const Step& step) {
  const OpDef& op = *step.problem.op;
  return op.main_op != nullptr ? op.main_op(step.problem) : std::string(op.name());
}

bool IsConvOrGemm(const Step& step) { return IsConvOrGemm(step.problem); }

bool ComputesOnIntegers(const Step& step) {
  return step.problem.Is(op::kBlockMatMul) || static_cast<bool>(step.problem.op->float_form);
}

bool ConvertsLayout(const Step& step) { return step.problem.Is(op::kConvertLayout); }

bool Reorders(const Step& step) {
  return step.has_work && (ConvertsLayout(step) || step.problem.Is(op::kTranspose));
}

}  // namespace strop
