#include "schema/ops/transpose.h"

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

absl::StatusOr<Kernel> PrepareTranspose(const Problem& problem, WeightCache& /*weights*/) {
  const Dims permutation =
      problem.params.Get<TransposeParams>().Permutation(problem.input().rank());
  return LayoutCopies(problem.input().type, problem.input().dims, {}, Layout::Ordered(permutation))
      .ToKernel();
}

absl::StatusOr<Kernel> PrepareConvertLayout(const Problem& problem, WeightCache& /*weights*/) {
  const Operand& input = problem.input();
  return LayoutCopies(input.type, input.dims, input.layout, problem.output().layout).ToKernel();
}

absl::StatusOr<double> EstimateReorder(const Problem& problem) {
  return ReorderSeconds(problem.BytesMoved());
}

}  // namespace

void AddReferenceTransposeKernels(KernelList& kernels) {
  kernels.push_back(
      {.op = op::kTranspose, .estimate = EstimateReorder, .prepare = PrepareTranspose});
  kernels.push_back({.op = op::kConvertLayout,
                     .layouts = {.channels_last = true, .blocked = true},
                     .estimate = EstimateReorder,
                     .prepare = PrepareConvertLayout});
}

}  // namespace strop
