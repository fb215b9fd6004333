#include "kernels/reference/movement/common.h"

#include <array>

#include "kernels/core/cost.h"
#include "kernels/core/strided_copy.h"
#include "schema/ops/shape_rules.h"

namespace strop {

absl::StatusOr<double> EstimateCopy(const Problem& problem) {
  double written = 0;
  for (const Operand& output : problem.outputs) written += static_cast<double>(output.byte_size());
  return MemorySeconds(2 * written);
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

void FillStrided(size_t element_size, DimSpan dims, const void* value, void* target,
                 DimSpan target_strides) {
  alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> element{};
  if (value != nullptr) std::memcpy(element.data(), value, element_size);
  CopyStrided(element_size, dims, element.data(), Dims(dims.size(), 0), target, target_strides);
}

void FillOutput(const KernelCall& call, const void* value) {
  FillStrided(SizeOf(call.output().type), {call.output().count()}, value, call.Out(), {1});
}

BorderRun BorderRunAt(absl::string_view mode, int64_t place, int64_t size) {
  const auto within = [&](int64_t period) { return place - FloorDivide(place, period) * period; };
  if (mode == "edge" || size == 1) return {place < 0 ? 0 : size - 1, 0, kMaxTensorBytes};
  if (mode == "wrap") return {within(size), 1, size - within(size)};
  const bool repeats_edge = mode == "symmetric";
  const int64_t period = repeats_edge ? 2 * size : 2 * size - 2;
  const int64_t phase = within(period);
  if (phase < size) return {phase, 1, size - phase};
  return {period - phase - (repeats_edge ? 1 : 0), -1, period - phase};
}

}  // namespace strop
