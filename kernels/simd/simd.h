// The simd back end: Strop's own vector kernels. The files here pack weights and cut problems into
// blocks, which are the tasks of their phases. The microkernels that they call are in
// kernels/microkernels.
#pragma once

#include "kernels/core/kernel.h"

namespace strop::simd {

void AddConvGemmKernels(KernelList& kernels);
void AddBlockKernels(KernelList& kernels);
void AddDepthwiseKernels(KernelList& kernels);
// All of the above in f16, and the dense ones in bf16.
void AddHalfProductKernels(KernelList& kernels);
void AddHalfDepthwiseKernel(KernelList& kernels);
void AddDynamicProductKernels(KernelList& kernels);
void AddDynamicQuantizeKernel(KernelList& kernels);
void AddDynamicDepthwiseKernel(KernelList& kernels);
void AddDynamicLstmKernel(KernelList& kernels);
// For a kernel that hands its work to this one.
KernelDef FloatDepthwiseKernel();
void AddWinogradKernels(KernelList& kernels);
void AddHalfWinogradKernel(KernelList& kernels);
void AddWinograd1dKernel(KernelList& kernels);
void AddNarrowGemmKernels(KernelList& kernels);
void AddPoolingKernels(KernelList& kernels);
void AddCastKernel(KernelList& kernels);
void AddChainKernels(KernelList& kernels);
void AddQuantizedElementwiseKernels(KernelList& kernels);
void AddSoftmaxLayerNormKernels(KernelList& kernels);
void AddAttentionKernel(KernelList& kernels);
void AddRotaryKernel(KernelList& kernels);
void AddReductionKernels(KernelList& kernels);
void AddSqueezeExciteKernels(KernelList& kernels);
void AddChannelNormKernels(KernelList& kernels);
void AddTranscendentalKernels(KernelList& kernels);
void AddResizeKernels(KernelList& kernels);
void AddFourierKernels(KernelList& kernels);
void AddRecurrentKernels(KernelList& kernels);
void AddConvGemmInt16Kernels(KernelList& kernels);
void AddHalfChainKernels(KernelList& kernels);
void AddHalfPoolingKernels(KernelList& kernels);
void AddHalfResizeKernel(KernelList& kernels);
void AddWidenedKernels(KernelList& kernels);

}  // namespace strop::simd
