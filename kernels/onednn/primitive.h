// Turns a oneDNN primitive into a kernel. Unlike other kernels, it starts threads of its own, and
// uses the heap when it is bound at new sizes, since oneDNN generates code for each.
#pragma once

#include <optional>

#include "kernels/core/binder.h"
#include "kernels/onednn/compat.h"
#include "schema/ops/activation.h"
#include "schema/ops/window.h"

namespace strop::onednn {

struct Description {
  dnnl::primitive_desc primitive;
  // Input 1 as it lies in the model. If the primitive wants it otherwise, it is packed.
  memory::desc plain_weights;
  // The share of the CPU's peak that the primitive's useful arithmetic reaches.
  double efficiency = 0.8;
};

// Declines with Unsupported; may also throw dnnl::error. Constant weights are to be read in the
// format `packed`, or in any if that is null.
using Describer = absl::StatusOr<Description> (*)(const Problem& problem, const Target& target,
                                                  const memory::desc* packed);

// Declines what oneDNN could run only on one of its reference implementations.
absl::StatusOr<double> EstimateWith(Describer describe, const Problem& problem,
                                    const Target& target);
// `float32` is the kernel for the bf16 problems that must be widened.
absl::StatusOr<CompiledKernel> CompileWith(Describer describe, const KernelDef& float32,
                                           const Problem& problem, const Target& target,
                                           WeightCache& cache);
absl::Status BindPrimitive(const Problem& problem, Binder& binder);
// The primitive is skipped in a run where the bool at this offset in scratch memory is true.
absl::Status BindPrimitiveUnless(std::optional<uint64_t> flag_offset, const Problem& problem,
                                 Binder& binder);

template <Describer kDescribe>
KernelDef DefineKernel(OpId op, LayoutKinds layouts) {
  const auto estimate = [](const Problem& problem, const Target& target) {
    return EstimateWith(kDescribe, problem, target);
  };
  const auto compile = [](const Problem& problem, const Target& target, WeightCache& cache) {
    const KernelDef float32 = DefineKernel<kDescribe>(problem.op->id, {});
    return CompileWith(kDescribe, float32, problem, target, cache);
  };
  return {.op = op,
          .backend = Backend::kOneDnn,
          .types = {DataType::kF32},
          .layouts = layouts,
          .estimate = estimate,
          .compile = compile,
          .bind = BindPrimitive,
          .in_place_input = kResidualInput};
}

// Adds a float32 kernel, and the same for bf16.
void AddInBothPrecisions(KernelDef kernel, KernelList& kernels);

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

// The Describers of Conv, and of Gemm and MatMul. They also take the bare products of bytes.
absl::StatusOr<Description> DescribeConv(const Problem& problem, const Target& target,
                                         const memory::desc* packed);
absl::StatusOr<Description> DescribeGemm(const Problem& problem, const Target& target,
                                         const memory::desc* packed);

void AddConvolutionKernels(KernelList& kernels);
void AddMatrixKernels(KernelList& kernels);
void AddQuantizedKernels(KernelList& kernels);
void AddPoolingKernels(KernelList& kernels);

}  // namespace strop::onednn
