// Cast between float32, float16 and bfloat16.
#include "kernels/common/float_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

absl::StatusOr<double> EstimateFloatCast(const Problem& problem) {
  if (!kSinglePrecisionOrLess.Contains(problem.output().type)) {
    return Unsupported("it does not give ", NameOf(problem.output().type));
  }
  return UsualSeconds(problem, Backend::kEigen);
}

absl::Status RunFloatCast(const KernelCall& call) {
  ConvertFloats(call.input().type, call.In(), call.output().type, call.Out(),
                call.output().count());
  return absl::OkStatus();
}

}  // namespace

void AddEigenCastKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kCast,
                     .backend = Backend::kEigen,
                     .types = kSinglePrecisionOrLess,
                     .estimate = EstimateFloatCast,
                     .run = RunFloatCast});
}

}  // namespace strop
