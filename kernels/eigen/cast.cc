// Cast between float32, float16 and bfloat16.
#include "kernels/common/float_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

absl::StatusOr<double> EstimateFloatCast(const Problem& problem, const Target& target) {
  if (!kSinglePrecisionOrLess.Contains(problem.output().type)) {
    return Unsupported("it does not give ", NameOf(problem.output().type));
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

void RunFloatCast(const KernelCall& call, Region elements) {
  const DataType from = call.input().type;
  const DataType to = call.output().type;
  ConvertFloats(from, call.In() + elements.begin * SizeOf(from), to,
                call.Out() + elements.begin * SizeOf(to), elements.end - elements.begin);
}

}  // namespace

void AddEigenCastKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kCast,
                     .backend = Backend::kEigen,
                     .types = kSinglePrecisionOrLess,
                     .estimate = EstimateFloatCast,
                     .bind = BindElements<RunFloatCast>});
}

}  // namespace strop
