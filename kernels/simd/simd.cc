#include "kernels/simd/simd.h"

#include "kernels/simd/units.h"

namespace strop {

void AddSimdKernels(KernelList& kernels) {
  if (!simd::HasVectorUnit()) return;
  const size_t first = kernels.size();
  simd::AddProductKernels(kernels);
  simd::AddDepthwiseKernels(kernels);
  simd::AddWinogradKernels(kernels);
  simd::AddPoolingKernels(kernels);
  simd::AddChainKernels(kernels);
  simd::AddByteKernels(kernels);
  simd::AddRowKernels(kernels);
  simd::AddAttentionKernel(kernels);
  simd::AddFiberKernels(kernels);
  simd::AddChannelNormKernels(kernels);
  simd::AddLongFunctionKernels(kernels);
  simd::AddResizeKernels(kernels);
  simd::AddFourierKernels(kernels);
  simd::AddRecurrentKernels(kernels);
  simd::AddWideProductKernels(kernels);
  for (size_t i = first; i < kernels.size(); ++i) kernels[i].backend = Backend::kSimd;
}

}  // namespace strop
