#include "optimizer/advisor/evidence.h"

#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"
#include "schema/ops/transpose.h"

namespace strop {

double Evidence::NodeSeconds() const {
  double seconds = 0;
  for (const PlannedNode& node : nodes) seconds += node.seconds;
  return seconds;
}

std::string MainOp(const Step& step) {
  const OpDef& op = *step.problem.op;
  return op.main_op != nullptr ? op.main_op(step.problem) : std::string(op.name());
}

bool IsConvOrGemm(const Step& step) { return IsConvOrGemm(step.problem); }

bool ConvertsLayout(const Step& step) { return step.problem.Is(op::kConvertLayout); }

bool Reorders(const Step& step) {
  return step.has_work && (ConvertsLayout(step) || step.problem.Is(op::kTranspose));
}

}  // namespace strop
