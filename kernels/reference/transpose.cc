#include "schema/ops/transpose.h"

#include "kernels/core/cost.h"
#include "kernels/core/layout_conversion.h"
#include "kernels/core/strided_copy.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

absl::Status RunTranspose(const KernelCall& call) {
  const Dims permutation = TransposePermutation(call.attrs(), call.input().rank());
  const Dims& dims = call.output().dims;
  CopyStrided(SizeOf(call.input().type), dims, call.In(),
              Permuted(DenseStrides(call.input().dims), permutation), call.Out(),
              DenseStrides(dims));
  return absl::OkStatus();
}

absl::Status RunConvertLayout(const KernelCall& call) {
  ConvertLayout(call.input().type, call.input().dims, call.In(), call.input().layout, call.Out(),
                call.output().layout);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateReorder(const Problem& problem) {
  return ReorderSeconds(problem.BytesMoved());
}

}  // namespace

void AddReferenceTransposeKernels(KernelList& kernels) {
  kernels.push_back({.op = "Transpose", .estimate = EstimateReorder, .run = RunTranspose});
  kernels.push_back({.op = "ConvertLayout",
                     .layouts = {.channels_last = true, .blocked = true},
                     .estimate = EstimateReorder,
                     .run = RunConvertLayout});
}

}  // namespace strop
