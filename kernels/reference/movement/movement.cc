#include "kernels/reference/movement/movement.h"

#include "kernels/reference/movement/common.h"

namespace strop {

void AddReferenceMovementKernels(KernelList& kernels) {
  AddReferenceCopyKernels(kernels);
  AddReferencePadKernel(kernels);
  AddReferenceIndexingKernels(kernels);
  AddReferenceGeneratingKernels(kernels);
  AddReferenceTopKKernel(kernels);
  AddReferenceSamplingKernels(kernels);
  AddReferenceFoldingKernels(kernels);
  AddReferenceResizeKernel(kernels);
}

}  // namespace strop
