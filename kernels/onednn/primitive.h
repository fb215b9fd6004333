// Turns a oneDNN primitive into a kernel.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/onednn/compat.h"
#include "schema/ops/window.h"

namespace strop::onednn {

struct Description {
  dnnl::primitive_desc primitive;
  // Input 1 as it lies in the model. If the primitive wants it otherwise, it is packed.
  memory::desc plain_weights;
  // The share of the CPU's peak that the primitive's useful arithmetic reaches.
  double efficiency = 0.8;
};

// Declines with Unsupported; may also throw dnnl::error.
using Describer = absl::StatusOr<Description> (*)(const Problem& problem);

// Declines what oneDNN could run only on one of its reference implementations.
absl::StatusOr<double> EstimateWith(Describer describe, const Problem& problem);
absl::StatusOr<Kernel> PrepareWith(Describer describe, const Problem& problem, WeightCache& cache);

template <Describer kDescribe>
KernelDef DefineKernel(OpId op, LayoutKinds layouts) {
  return {.op = op,
          .backend = Backend::kOneDnn,
          .types = {DataType::kF32},
          .layouts = layouts,
          .estimate = [](const Problem& problem) { return EstimateWith(kDescribe, problem); },
          .prepare = [](const Problem& problem,
                        WeightCache& cache) { return PrepareWith(kDescribe, problem, cache); }};
}

// Adds a float32 kernel, and the same for bf16.
void AddInBothPrecisions(KernelDef kernel, KernelList& kernels);

// `type` is f32 or bf16.
memory::desc StridedDesc(DataType type, DimSpan dims, DimSpan strides);
// Leaves the layout to the primitive.
memory::desc AnyDesc(DataType type, DimSpan dims);
memory::desc DescOf(const Operand& operand);
WindowDims DimsOf(const Window& window);
// A convolution of several channels, each by itself.
bool IsDepthwise(const Problem& problem);

// What the primitive writes: the result before any activation, which may be in a wider type.
Operand SumsOf(const Problem& problem);
// With the problem's residual, if it has one.
dnnl::primitive_attr AttributesFor(const Problem& problem);

void AddConvolutionKernels(KernelList& kernels);
void AddMatrixKernels(KernelList& kernels);
void AddPoolingKernels(KernelList& kernels);

}  // namespace strop::onednn
