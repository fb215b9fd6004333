#include "kernels/core/constant_inputs.h"

#include <algorithm>

#include "schema/ops/activation.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {

absl::StatusOr<Dims> ConstantReducedAxes(const Problem& problem) {
  std::vector<int64_t> given;
  if (problem.has_input(1)) {
    if (!problem.input(1).constant) return Unsupported("the axes are not a constant");
    given = problem.input(1).constant.Load().ToInts();
  }
  return ReducedAxes(given, problem.input().rank(), problem.attrs);
}

bool HasCentredWeights(const Problem& problem) {
  const int64_t middle = problem.input(kWeightsInput).type == DataType::kI8 ? 0 : 128;
  if (!problem.has_input(kWeightZeroPointInput)) return middle == 0;
  const Constant& zero_points = problem.input(kWeightZeroPointInput).constant;
  return zero_points &&
         std::ranges::count(zero_points.Load().ToInts(), middle) == zero_points.count();
}

}  // namespace strop
