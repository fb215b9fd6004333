// Fast forms of the operators that move or resample elements.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddEigenGatherKernel(KernelList& kernels);
void AddEigenGridSampleKernel(KernelList& kernels);
void AddEigenResizeKernels(KernelList& kernels);
void AddEigenTopKKernel(KernelList& kernels);

}  // namespace strop
