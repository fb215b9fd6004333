// The Eigen back end: portable float32 kernels, for whatever oneDNN lacks or does slowly.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/eigen/math/math.h"
#include "kernels/eigen/movement/movement.h"

namespace strop {

void AddEigenAttentionKernel(KernelList& kernels);
void AddEigenBFloat16Kernels(KernelList& kernels);
void AddEigenCastKernel(KernelList& kernels);
void AddEigenConvolutionKernels(KernelList& kernels);
void AddEigenMatrixKernels(KernelList& kernels);
void AddEigenPoolingKernels(KernelList& kernels);
void AddEigenRecurrentKernels(KernelList& kernels);

inline void AddEigenKernels(KernelList& kernels) {
  AddEigenAttentionKernel(kernels);
  AddEigenBFloat16Kernels(kernels);
  AddEigenCastKernel(kernels);
  AddEigenConvolutionKernels(kernels);
  AddEigenMatrixKernels(kernels);
  AddEigenPoolingKernels(kernels);
  AddEigenRecurrentKernels(kernels);
  AddEigenMathKernels(kernels);
  AddEigenMovementKernels(kernels);
}

}  // namespace strop
