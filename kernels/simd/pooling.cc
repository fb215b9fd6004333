// MaxPool and AveragePool, and the reductions over adjacent axes, which are pools with one window.
#include <algorithm>

#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/pool_loop.h"
#include "kernels/simd/simd.h"
#include "schema/ops/ops.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// The largest window to average: a longer running sum in float loses too much precision.
constexpr int64_t kMostFloatTerms = 1024;
// Halves are summed in float too, but their average has 13 bits fewer.
constexpr int64_t kMostHalfTerms = 1 << 18;

// Up to about this many taps, out-of-order execution overlaps the additions of adjacent windows.
constexpr int64_t kOverlappingTaps = 16;

absl::StatusOr<WindowIndirection> LinesOfReduction(const Problem& problem) {
  const Dims& dims = problem.input().dims;
  STROP_ASSIGN_OR_RETURN(const Dims axes, KnownReducedAxes(problem));
  if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes)) {
    return Unsupported("the axes are not neighbours");
  }
  const auto is_dynamic = [&](int64_t axis) { return problem.input().IsDynamic(axis); };
  // The kernel in reductions.cc sums floats at every length.
  if (IsFloat(problem.input().type) && !problem.Is(op::kReduceMax) &&
      std::ranges::any_of(axes, is_dynamic)) {
    return Unsupported("the window may become too large");
  }
  const int64_t length = ElementCount(Permuted(dims, axes));
  return WindowIndirection{.batch = ElementCount(DimSpan(dims).first(axes.front())),
                           .axes = {{{}, {}, {.input = length, .kernel = length}}},
                           .channels = ElementCount(DimSpan(dims).subspan(axes.back() + 1))};
}

absl::StatusOr<double> EstimatePool(const Problem& problem, const Target& target) {
  STROP_ASSIGN_OR_RETURN(const PoolLoop plan, PlanPool(problem, target));
  const int64_t pixels = problem.output().count() / plan.lines.channels;
  // With less than a vector of channels there is one accumulator, so a large window is bound by the
  // latency of its additions.
  const double waiting =
      plan.lines.channels < plan.ukernels->lanes && plan.taps() > kOverlappingTaps ? 3 : 0.5;
  return waiting * static_cast<double>(pixels * plan.pixel_cost()) /
             VectorsPerSecond(WidestMicrokernels(target), target) +
         0.9 * MemorySeconds(problem.BytesMoved(), target);
}

void RunPool(const PoolLoop& loop, const KernelCall& call, Region region) {
  loop.Run(call.In<char>(), call.Out<char>(), region);
}

absl::Status BindPool(const Problem& problem, Binder& binder) {
  STROP_ASSIGN_OR_RETURN(PoolLoop loop, PlanPool(problem, binder.target()));
  loop.lines.SplitAmong(binder.threads());
  binder.AddPhase<RunPool>(binder.Keep(loop), loop.lines.tasks(), loop.task_cost());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PoolLoop> PlanPool(const Problem& problem, const Target& target) {
  PoolLoop plan{.type = problem.input().type,
                .takes_maximum = problem.Is(op::kMaxPool) || problem.Is(op::kReduceMax),
                .divides = !problem.op->Computes(op::kReduceSum)};
  if (problem.outputs.size() > 1) return Unsupported("it gives no indices");
  if (SizeOf(problem.output().type) != SizeOf(problem.input().type)) {
    return Unsupported("it has no 16-bit form");
  }
  if (problem.op->axes) {
    STROP_ASSIGN_OR_RETURN(plan.lines, LinesOfReduction(problem));
  } else {
    plan.lines = {problem.input().dims[0], LongestAxisLast(problem), problem.input().dims[1]};
    if (plan.lines.channels == 1 && IsFloat(problem.input().type)) {
      return Unsupported("its vectors run along the channels, and there is only one");
    }
    plan.counts_padding =
        !plan.takes_maximum && problem.params.Get<AveragePoolParams>().count_include_pad;
  }
  plan.lines.element_bytes = static_cast<int64_t>(SizeOf(problem.input().type));
  const bool has_halves = problem.input().type == DataType::kF16;
  if (has_halves && plan.lines.channels < kHalfLanes) {
    return Unsupported("its vectors run along the channels, and there are too few");
  }
  // Arm's microkernels sum a window's rows apart. Long reductions have a kernel with more tasks.
  const bool sums_rows_apart =
      !problem.op->axes && (target.Has(feature::kNeon) || target.Has(feature::kNeon32));
  const int64_t most_terms = !IsFloat(problem.input().type) ? kMostByteTerms
                             : has_halves                   ? kMostHalfTerms
                             : sums_rows_apart              ? kMostWindowRows * kMostFloatTerms
                                                            : kMostFloatTerms;
  if (plan.lines.axes[0].kernel * plan.lines.axes[1].kernel > kMostWindowRows ||
      (!plan.takes_maximum && plan.taps() > most_terms)) {
    return Unsupported("the window is too large");
  }
  if (plan.MayHaveEmptyWindows()) return Unsupported("some windows may lie wholly in the padding");
  if (!plan.takes_maximum && !IsFloat(plan.type)) {
    const auto& average = problem.params.Get<QuantizedAverage>();
    plan.average = {FormatOf(plan.type, average.input_zero_point), average.multiplier,
                    RoundingOf(average.output)};
  }
  plan.ChooseMicrokernels(target);
  return plan;
}

void AddPoolingKernels(KernelList& kernels) {
  const auto add = [&](OpId op, TypeSet types, bool has_window) {
    kernels.push_back({.op = op,
                       .types = types,
                       .layouts = {.plain = !has_window, .channels_last = has_window},
                       .estimate = EstimatePool,
                       .bind = BindPool});
  };
  constexpr TypeSet kFloat = {DataType::kF32};
  add(op::kMaxPool, kByteTypes | kFloat, /*has_window=*/true);
  add(op::kAveragePool, kFloat, /*has_window=*/true);
  add(op::kQuantizedAveragePool, kByteTypes, /*has_window=*/true);
  add(op::kReduceMax, kByteTypes | kFloat, /*has_window=*/false);
  for (const OpId op : OpIds{op::kReduceMean, op::kReduceSum})
    add(op, kFloat, /*has_window=*/false);
  for (const OpId op : OpIds{op::kQuantizedReduceMean, op::kQuantizedReduceSum}) {
    add(op, kByteTypes, /*has_window=*/false);
  }
}

void AddHalfPoolingKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kMaxPool, op::kAveragePool, op::kReduceMax, op::kReduceMean}) {
    const bool has_window = op == op::kMaxPool || op == op::kAveragePool;
    kernels.push_back({.op = op,
                       .variant = "f16",
                       .types = {DataType::kF16},
                       .features = feature::kNeonFp16,
                       .layouts = {.plain = !has_window, .channels_last = has_window},
                       .estimate = EstimatePool,
                       .bind = BindPool});
  }
}

}  // namespace strop::simd
