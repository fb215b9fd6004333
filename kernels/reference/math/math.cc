#include "kernels/reference/math/math.h"

#include "kernels/reference/math/groups.h"

namespace strop {

void AddReferenceMathKernels(KernelList& kernels) {
  AddReferenceUnaryKernels(kernels);
  AddReferenceBroadcastKernels(kernels);
  AddReferenceChainKernel(kernels);
  AddReferenceReductionKernels(kernels);
  AddReferenceNormalizationKernels(kernels);
}

}  // namespace strop
