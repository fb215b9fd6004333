#include "kernels/reference/movement/common.h"

#include "kernels/core/cost.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {

absl::StatusOr<double> EstimateCopy(const Problem& problem) {
  double written = 0;
  for (const Operand& output : problem.outputs) written += static_cast<double>(output.byte_size());
  return MemorySeconds(2 * written);
}

absl::StatusOr<Dims> ShapingInts(const Problem& problem, size_t input) {
  if (!problem.has_input(input) || problem.input(input).count() == 0) return Dims();
  const Constant& list = problem.input(input).constant;
  if (!list) return Unsupported("input ", input, " is not known before the run");
  const std::vector<int64_t> numbers = list.Load().ToInts();
  return Dims(numbers.begin(), numbers.end());
}

AroundAxis::AroundAxis(DimSpan dims, int64_t axis) {
  axis = WrapAxis(axis, std::ssize(dims));
  outer = ElementCount(dims.first(axis));
  size = dims[axis];
  inner = ElementCount(dims.subspan(axis + 1));
}

void CopyDense(size_t element_size, int64_t count, const void* source, void* target) {
  CopyStrided(element_size, {count}, source, {1}, target, {1});
}

void FillOutput(const KernelCall& call, const void* value) {
  constexpr uint64_t kZero = 0;
  CopyStrided(SizeOf(call.output().type), {call.output().count()},
              value != nullptr ? value : &kZero, {0}, call.Out(), {1});
}

BorderRun BorderRunAt(PadParams::Mode mode, int64_t place, int64_t size) {
  const auto within = [&](int64_t period) { return place - FloorDivide(place, period) * period; };
  if (mode == PadParams::Mode::kEdge || size == 1)
    return {place < 0 ? 0 : size - 1, 0, kMaxTensorBytes, 1};
  if (mode == PadParams::Mode::kWrap) return {within(size), 1, size - within(size), size};
  const bool repeats_edge = mode == PadParams::Mode::kSymmetric;
  const int64_t period = repeats_edge ? 2 * size : 2 * size - 2;
  const int64_t phase = within(period);
  if (phase < size) return {phase, 1, size - phase, period};
  return {period - phase - (repeats_edge ? 1 : 0), -1, period - phase, period};
}

}  // namespace strop
