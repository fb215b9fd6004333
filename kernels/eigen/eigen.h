// The Eigen back end: portable kernels, for whatever the others lack or do slowly.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

void AddEigenAttentionKernel(KernelList& kernels);
void AddEigenBFloat16Kernels(KernelList& kernels);
void AddEigenBlockMatMulKernel(KernelList& kernels);
void AddEigenCastKernel(KernelList& kernels);
void AddEigenConvolutionKernels(KernelList& kernels);
void AddEigenDynamicLstmKernel(KernelList& kernels);
void AddEigenDynamicProductKernels(KernelList& kernels);
void AddEigenMatrixKernels(KernelList& kernels);
void AddEigenPoolingKernels(KernelList& kernels);
void AddEigenQuantizedPoolingKernels(KernelList& kernels);
void AddEigenQuantizedProductKernels(KernelList& kernels);
void AddEigenRecurrentKernels(KernelList& kernels);
void AddEigenTreeEnsembleKernel(KernelList& kernels);

}  // namespace strop
