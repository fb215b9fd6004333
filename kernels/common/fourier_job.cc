#include "kernels/common/fourier_job.h"

#include <algorithm>

#include "kernels/core/middle_axis.h"
#include "schema/graph/op_def.h"
#include "schema/ops/fourier.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// These are shaping inputs, so their contents are known.
int64_t KnownIntOr(const Problem& problem, size_t input, int64_t fallback) {
  if (!problem.has_input(input)) return fallback;
  return problem.input(input).ReadKnown<int64_t>()[0];
}

FourierJob DftJob(const Problem& problem) {
  const Operand& input = problem.input();
  const int64_t axis = WrapAxis(KnownIntOr(problem, 2, -2), input.rank());
  const MiddleAxis from = MiddleAxis::Of(DimSpan(input.dims).first(input.rank() - 1), axis);
  const int64_t results = problem.output().dims[axis];
  const bool inverse = problem.params.Get<DftParams>().inverse;
  const bool writes_real = inverse && problem.params.Get<DftParams>().onesided;
  const int64_t length = KnownIntOr(problem, 1, writes_real ? results : from.size);
  return {.outer = from.outer,
          .inner = from.inner,
          .length = length,
          .samples = std::min(from.size, length),
          .results = results,
          .input = {from.size * from.inner, 1, from.inner},
          .output = {results * from.inner, 1, from.inner},
          .reads_complex = input.dims.back() == 2,
          .inverse = inverse,
          .writes_real = writes_real};
}

FourierJob StftJob(const Problem& problem) {
  const Dims& signal = problem.input().dims;
  const Dims& output = problem.output().dims;
  const bool has_window = problem.has_input(2);
  const int64_t length = KnownIntOr(problem, 3, has_window ? problem.input(2).count() : signal[1]);
  return {.outer = output[0],
          .inner = output[1],
          .length = length,
          .samples = length,
          .results = output[2],
          .input = {signal[1], KnownIntOr(problem, 1, 1), 1},
          .output = {output[1] * output[2], output[2], 1},
          .reads_complex = signal.size() == 3 && signal[2] == 2,
          .has_window = has_window};
}

}  // namespace

FourierJob FourierJob::Of(const Problem& problem) {
  return problem.Is(op::kDFT) ? DftJob(problem) : StftJob(problem);
}

}  // namespace strop
