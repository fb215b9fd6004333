#include "kernels/eigen/math/families.h"

#include "kernels/core/cost.h"

namespace strop {

absl::StatusOr<double> EstimateAllFloat32(const Problem& problem, const Target& target) {
  for (const std::vector<Operand>* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.present && operand.type != DataType::kF32) {
        return Unsupported("an operand is ", NameOf(operand.type));
      }
    }
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

}  // namespace strop
