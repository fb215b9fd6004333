// The reference back end: short, plainly right, and complete. It is the oracle for the other back
// ends, and the constant folder. One file per family of operators.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceAttentionKernel(KernelList& kernels);
void AddReferenceConvolutionKernels(KernelList& kernels);
void AddReferenceCustomKernel(KernelList& kernels);
void AddReferenceDetectionKernels(KernelList& kernels);
void AddReferenceDeterminantKernel(KernelList& kernels);
void AddReferenceFourierKernels(KernelList& kernels);
void AddReferenceMatrixKernels(KernelList& kernels);
void AddReferencePoolingKernels(KernelList& kernels);
void AddReferenceRandomKernels(KernelList& kernels);
void AddReferenceRecurrentKernels(KernelList& kernels);
void AddReferenceRotaryKernel(KernelList& kernels);
void AddReferenceSelectionKernels(KernelList& kernels);
void AddReferenceSqueezeExciteKernel(KernelList& kernels);
void AddReferenceTransposeKernels(KernelList& kernels);
void AddReferenceTreeEnsembleKernel(KernelList& kernels);

}  // namespace strop
