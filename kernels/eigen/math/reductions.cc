#include "schema/ops/math/reductions.h"

#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/sum_min_max.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

absl::StatusOr<MiddleAxis> ReducedMiddle(const Problem& problem) {
  const Dims& dims = problem.input().dims;
  STROP_ASSIGN_OR_RETURN(Dims axes, KnownReducedAxes(problem));
  axes.erase(std::remove_if(axes.begin(), axes.end(), [&](int64_t a) { return dims[a] == 1; }),
             axes.end());
  if (axes.empty()) return MiddleAxis::Of(dims, 0, 0);
  const MiddleAxis shape = MiddleAxis::Of(dims, axes.front(), axes.back() + 1);
  if (shape.outer * shape.inner != problem.output().count()) {
    return Unsupported("the axes are not neighbours");
  }
  return shape;
}

absl::StatusOr<double> EstimateReduction(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(ReducedMiddle(problem).status());
  return UsualSeconds(problem, Backend::kEigen, target);
}

struct ReductionJob {
  MiddleAxis shape;
  SumMinMax total;
  double factor;

  void RunRows(const KernelCall& call, Region rows) const {
    const auto* x = call.In<float>();
    auto* y = call.Out<float>();
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      y[row] = static_cast<float>(factor * ReduceRow(total, x + row * shape.size, shape.size));
    }
  }

  void RunColumns(const KernelCall& call, Region blocks) const {
    ForEachColumnBlock(shape, blocks, [&](const ColumnBlock& block, int64_t outer, int64_t inner) {
      const ColumnResults totals =
          ReduceColumns(total, call.In<float>() + outer * shape.size * shape.inner + inner, block);
      float* to = call.Out<float>() + outer * shape.inner + inner;
      for (int64_t i = 0; i < block.columns; ++i) to[i] = static_cast<float>(factor * totals[i]);
    });
  }
};

absl::Status BindEigenReduction(const Problem& problem, Binder& binder) {
  STROP_ASSIGN_OR_RETURN(const MiddleAxis shape, ReducedMiddle(problem));
  const SumMinMax total = problem.Is(op::kReduceMax)   ? SumMinMax::kMax
                          : problem.Is(op::kReduceMin) ? SumMinMax::kMin
                                                       : SumMinMax::kSum;
  const double factor = problem.Is(op::kReduceMean) ? 1 / static_cast<double>(shape.size) : 1;
  AddMiddleAxisPhase<&ReductionJob::RunRows, &ReductionJob::RunColumns>(
      binder.Keep(ReductionJob{shape, total, factor}), 1, binder);
  return absl::OkStatus();
}

}  // namespace

void AddEigenReductionKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kReduceSum, op::kReduceMean, op::kReduceMax, op::kReduceMin}) {
    kernels.push_back({.op = op, .estimate = EstimateReduction, .bind = BindEigenReduction});
  }
}

}  // namespace strop
