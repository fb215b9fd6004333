#include "kernels/reference/movement/common.h"

#include <algorithm>
#include <cstring>

#include "kernels/core/cost.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr int64_t kCopiedPieceBytes = 16384;

absl::Status CopyInputPieces(const void* bytes, const KernelCall& call, Region pieces) {
  if (call.In() == call.Out()) return absl::OkStatus();
  const int64_t begin = pieces.begin * kCopiedPieceBytes;
  const int64_t end = std::min(pieces.end * kCopiedPieceBytes, *static_cast<const int64_t*>(bytes));
  std::memcpy(call.Out() + begin, call.In() + begin, end - begin);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<double> EstimateCopy(const Problem& problem, const Target& target) {
  double written = 0;
  for (const Operand& output : problem.outputs) written += static_cast<double>(output.byte_size());
  return MemorySeconds(2 * written, target);
}

Dims ShapingInts(const Problem& problem, size_t input) {
  return problem.has_input(input) ? problem.input(input).KnownInts() : Dims();
}

AroundAxis::AroundAxis(DimSpan dims, int64_t axis) {
  axis = WrapAxis(axis, std::ssize(dims));
  outer = ElementCount(dims.first(axis));
  size = dims[axis];
  inner = ElementCount(dims.subspan(axis + 1));
}

void AddInputCopy(const Problem& problem, Binder& binder) {
  const auto bytes = static_cast<int64_t>(problem.input().byte_size());
  if (CopyObserver* observer = binder.copy_observer()) {
    return observer->Observe(1, {bytes}, {.strides = {1}}, {.strides = {1}});
  }
  binder.AddPhase({.run = CopyInputPieces,
                   .parameters = binder.Keep(bytes),
                   .tasks = CeilDivide(bytes, kCopiedPieceBytes),
                   .task_cost = kCopiedPieceBytes / 4,
                   .is_idle_in_place = true});
}

void AddOutputFill(const Problem& problem, Binder& binder, int source) {
  const Operand& output = problem.output();
  CopyList(binder, output.type).AddFill({output.count()}, source, {.strides = {1}});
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
