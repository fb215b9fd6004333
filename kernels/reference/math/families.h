// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceUnaryKernels(KernelList& kernels);
void AddReferenceBroadcastKernels(KernelList& kernels);
void AddReferenceChainKernel(KernelList& kernels);
void AddReferenceReductionKernels(KernelList& kernels);
void AddReferenceNormalizationKernels(KernelList& kernels);

}  // namespace strop
