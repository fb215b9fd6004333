#include "schema/ops/math/reductions.h"

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/sum_min_max.h"

namespace strop {
namespace {

absl::StatusOr<MiddleAxis> ReducedMiddle(const Problem& problem) {
  const Dims& dims = problem.input().dims;
  STROP_ASSIGN_OR_RETURN(Dims axes, ConstantReducedAxes(problem));
  axes.erase(std::remove_if(axes.begin(), axes.end(), [&](int64_t a) { return dims[a] == 1; }),
             axes.end());
  if (axes.empty()) return MiddleAxis::Of(dims, 0, 0);
  const MiddleAxis shape = MiddleAxis::Of(dims, axes.front(), axes.back() + 1);
  if (shape.outer * shape.inner != problem.output().count()) {
    return Unsupported("the axes are not neighbours");
  }
  return shape;
}

absl::StatusOr<double> EstimateReduction(const Problem& problem) {
  STROP_RETURN_IF_ERROR(ReducedMiddle(problem).status());
  return UsualSeconds(problem, Backend::kEigen);
}

void ReduceMiddle(SumMinMax total, double factor, const MiddleAxis& shape, const float* x,
                  float* y) {
  if (shape.inner == 1) {
    ParallelFor(shape.outer, shape.size, [&](Share share) {
      for (int64_t row = share.begin; row < share.end; ++row) {
        y[row] = static_cast<float>(factor * ReduceRow(total, x + row * shape.size, shape.size));
      }
    });
    return;
  }
  ForEachColumnBlock(shape, 1, [&](const ColumnBlock& block, int64_t outer, int64_t inner) {
    const ColumnResults totals =
        ReduceColumns(total, x + outer * shape.size * shape.inner + inner, block);
    float* to = y + outer * shape.inner + inner;
    for (int64_t i = 0; i < block.columns; ++i) to[i] = static_cast<float>(factor * totals[i]);
  });
}

Kernel ReducingKernel(SumMinMax total, bool averages, const MiddleAxis& shape) {
  const double factor = averages ? 1 / static_cast<double>(shape.size) : 1;
  return {.run = [=](const KernelCall& call) {
    ReduceMiddle(total, factor, shape, call.In<float>(), call.Out<float>());
    return absl::OkStatus();
  }};
}

template <SumMinMax kTotal, bool kAverages = false>
KernelDef ReductionKernelDef(OpId op) {
  return {.op = op,
          .estimate = EstimateReduction,
          .prepare = [](const Problem& problem, WeightCache&) -> absl::StatusOr<Kernel> {
            return ReducingKernel(kTotal, kAverages, ReducedMiddle(problem).value());
          }};
}

}  // namespace

void AddEigenReductionKernels(KernelList& kernels) {
  kernels.push_back(ReductionKernelDef<SumMinMax::kSum>(op::kReduceSum));
  kernels.push_back(ReductionKernelDef<SumMinMax::kSum, /*kAverages=*/true>(op::kReduceMean));
  kernels.push_back(ReductionKernelDef<SumMinMax::kMax>(op::kReduceMax));
  kernels.push_back(ReductionKernelDef<SumMinMax::kMin>(op::kReduceMin));
}

}  // namespace strop
