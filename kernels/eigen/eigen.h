// The Eigen back end: portable kernels, for whatever the others lack or do slowly.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/eigen/math/math.h"
#include "kernels/eigen/movement/movement.h"
#include "kernels/eigen/typed/typed.h"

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
  AddEigenGatherKernel(kernels);
  AddEigenGridSampleKernel(kernels);
  AddEigenResizeKernels(kernels);
  AddEigenTopKKernel(kernels);
  AddTypedElementwiseKernels(kernels);
  AddTypedQuantizedKernels(kernels);
  AddByteArgMaxKernels(kernels);
}

}  // namespace strop
