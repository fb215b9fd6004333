#include "kernels/eigen/math/math.h"

#include "kernels/core/cost.h"
#include "kernels/eigen/math/groups.h"

namespace strop {

absl::StatusOr<double> EstimateAllFloat32(const Problem& problem) {
  for (const std::vector<Operand>* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.present && operand.type != DataType::kF32) {
        return Unsupported("an operand is ", NameOf(operand.type));
      }
    }
  }
  return UsualSeconds(problem, Backend::kEigen);
}

void AddEigenMathKernels(KernelList& kernels) {
  KernelList added;
  AddEigenUnaryKernels(added);
  AddEigenArithmeticKernels(added);
  AddEigenChainKernel(added);
  AddEigenReductionKernels(added);
  AddEigenSoftmaxKernels(added);
  AddEigenNormalizationKernels(added);
  for (KernelDef& kernel : added) {
    kernel.backend = Backend::kEigen;
    kernel.types = {DataType::kF32};
    kernels.push_back(kernel);
  }
}

}  // namespace strop
