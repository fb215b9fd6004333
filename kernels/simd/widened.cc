// f16 and bf16 problems on float32 kernels: the operands are widened, and the result is rounded.
// These take what the 16-bit kernels decline, or would be slower at.
#include "kernels/common/widened.h"

#include "kernels/kernel_search.h"
#include "kernels/simd/simd.h"
#include "schema/ops/ops.h"

namespace strop::simd {
namespace {

absl::StatusOr<EstimatedKernel> QuickestInFloat32(const Problem& problem, const Target& target) {
  const Problem wide = InFloat32(problem);
  const bool changes_layout = wide.input().layout != wide.output().layout;
  const EstimatedKernel best = QuickestAmong(wide, target, [&](const KernelDef& kernel) {
    return (kernel.backend == Backend::kSimd || kernel.backend == Backend::kEigen) &&
           (!changes_layout || kernel.layouts.reads_plain);
  });
  if (best.def == nullptr) return Unsupported("no float32 kernel can do the work for it");
  return best;
}

absl::StatusOr<double> EstimateOnFloat32(const Problem& problem, const Target& target) {
  if (problem.outputs.size() > 1) return Unsupported("it gives no indices");
  if (problem.Is(op::kResize) && problem.has_input(1) &&
      problem.input(1).type == problem.input().type) {
    return Unsupported("the region has 16 bits");
  }
  STROP_ASSIGN_OR_RETURN(const EstimatedKernel kernel, QuickestInFloat32(problem, target));
  return kernel.seconds + WideningSeconds(problem, target);
}

absl::StatusOr<CompiledKernel> CompileOnFloat32(const Problem& problem, const Target& target,
                                                WeightCache& weights) {
  STROP_ASSIGN_OR_RETURN(const EstimatedKernel best, QuickestInFloat32(problem, target));
  return CompileWidened(problem, *best.def, target, weights);
}

}  // namespace

void AddWidenedKernels(KernelList& kernels) {
  const auto add = [&](OpId op, LayoutKinds layouts, int in_place_input, bool with_bf16) {
    // It needs no feature, so that a dry run for another CPU is quick on this one.
    KernelDef kernel{.op = op,
                     .variant = "f16_widened",
                     .types = {DataType::kF16},
                     .layouts = layouts,
                     .estimate = EstimateOnFloat32,
                     .compile = CompileOnFloat32,
                     .bind = BindWidened,
                     .in_place_input = in_place_input};
    kernels.push_back(kernel);
    if (!with_bf16) return;
    kernel.variant = "bf16_widened";
    kernel.types = {DataType::kBF16};
    kernel.features = feature::kNeonBf16;
    kernels.push_back(kernel);
  };
  constexpr LayoutKinds kAnyOrder = {.channels_last = true};
  for (const OpId op : OpIds{op::kGemm, op::kMatMul}) add(op, {}, kResidualInput, true);
  add(op::kConv, {.plain = false, .channels_last = true, .reads_plain = true}, kResidualInput,
      true);
  add(op::kConvTranspose, {.plain = false, .channels_last = true}, kResidualInput, true);
  add(op::kMaxPool, kAnyOrder, -1, true);
  add(op::kAveragePool, kAnyOrder, -1, false);
  for (const OpId op : OpIds{op::kReduceMax, op::kReduceMean, op::kResize}) add(op, {}, -1, false);
}

}  // namespace strop::simd
