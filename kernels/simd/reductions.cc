// Reductions, ArgMax, Softmax and LpNormalization of floats, along any axes.
#include "schema/ops/math/reductions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/slice_blocks.h"
#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"
#include "schema/ops/math/normalizations.h"

namespace strop::simd {
namespace {

// ParallelFor's cost of one vector.
constexpr int64_t kReduceCost = 4;
constexpr int64_t kRescalingCost = 24;

struct Reduction {
  enum class Ending : uint8_t { kNone, kDivide, kRoot, kLog };

  OpId op;
  ReduceKind reduce;
  // How later stages combine the partial results of the first.
  ReduceKind combine;
  Ending ending = Ending::kNone;
};

constexpr std::array<Reduction, 10> kReductions = {{
    {op::kReduceSum, ReduceKind::kSum, ReduceKind::kSum},
    {op::kReduceMean, ReduceKind::kSum, ReduceKind::kSum, Reduction::Ending::kDivide},
    {op::kReduceLogSum, ReduceKind::kSum, ReduceKind::kSum, Reduction::Ending::kLog},
    {op::kReduceL1, ReduceKind::kAbsSum, ReduceKind::kSum},
    {op::kReduceSumSquare, ReduceKind::kSquareSum, ReduceKind::kSum},
    {op::kReduceL2, ReduceKind::kSquareSum, ReduceKind::kSum, Reduction::Ending::kRoot},
    {op::kReduceProd, ReduceKind::kProduct, ReduceKind::kProduct},
    {op::kReduceMax, ReduceKind::kMax, ReduceKind::kMax},
    {op::kReduceMin, ReduceKind::kMin, ReduceKind::kMin},
    {op::kReduceLogSumExp, ReduceKind::kLogSumExp, ReduceKind::kLogSumExp},
}};

// Splits a reduction into stages, each of which reads the results of the one before. A stage
// reduces one group of adjacent axes, or pieces of it if it is long.
std::vector<SliceBlocks> ReductionStages(const Problem& problem) {
  Dims dims = problem.input().dims;
  const Dims axes = ConstantReducedAxes(problem).value();
  const auto joins = [&](int64_t a) { return dims[a] == 1 || std::ranges::count(axes, a) > 0; };
  std::vector<SliceBlocks> stages;
  for (int64_t first = 0, end = 0; first < std::ssize(dims); first = ++end) {
    while (end < std::ssize(dims) && joins(end)) ++end;
    for (MiddleAxis shape = MiddleAxis::Of(dims, first, end); shape.size > 1;) {
      shape.size = stages.emplace_back(SliceBlocks::InPieces(shape)).pieces();
    }
    std::fill(dims.begin() + first, dims.begin() + end, 1);
  }
  if (stages.empty()) stages.push_back(SliceBlocks::Whole({.inner = ElementCount(dims)}));
  return stages;
}

void EndReduction(Reduction::Ending ending, float terms, float* y, int64_t count) {
  const MicrokernelTable& ukernels = WidestMicrokernels();
  switch (ending) {
    case Reduction::Ending::kNone:
      return;
    case Reduction::Ending::kDivide:
      return ukernels.arithmetic(Arithmetic::kDiv, {y, 1}, {&terms, 0}, y, count);
    case Reduction::Ending::kRoot:
      return ukernels.arithmetic(Arithmetic::kSqrt, {y, 1}, {y, 1}, y, count);
    case Reduction::Ending::kLog:
      return ukernels.transcendental(Transcendental::kLog, {y, 1}, {}, y, count);
  }
}

absl::StatusOr<double> EstimateReduction(const Problem& problem) {
  STROP_RETURN_IF_ERROR(ConstantReducedAxes(problem).status());
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareReduction(const Problem& problem, WeightCache& /*weights*/) {
  const Reduction reduction = *std::ranges::find(kReductions, OpId(problem.op->id), &Reduction::op);
  const std::vector<SliceBlocks> stages = ReductionStages(problem);
  const int64_t terms = problem.input().count() / problem.output().count();
  size_t partial_results = 0;
  for (size_t i = 0; i + 1 < stages.size(); ++i) partial_results += stages[i].slice_count();
  const auto run = [=](const KernelCall& call) {
    const auto* x = call.In<float>();
    auto* spare = reinterpret_cast<float*>(call.scratch);
    for (const SliceBlocks& stage : stages) {
      const ReduceKind reduce = &stage == &stages.front() ? reduction.reduce : reduction.combine;
      const bool is_last = &stage == &stages.back();
      float* y = is_last ? call.Out<float>() : std::exchange(spare, spare + stage.slice_count());
      stage.ForEach(x, nullptr, reduce == ReduceKind::kLogSumExp ? kRescalingCost : kReduceCost,
                    [&](const AxisSlices& slices, float*, int64_t index) {
                      WidestMicrokernels().reductions.reduce(reduce, slices, y + index);
                      if (!is_last) return;
                      EndReduction(reduction.ending, static_cast<float>(terms), y + index,
                                   slices.count);
                    });
      x = y;
    }
    return absl::OkStatus();
  };
  return Kernel{.run = run, .scratch_bytes = partial_results * sizeof(float)};
}

MiddleAxis AlongAxis(const Problem& problem) {
  return MiddleAxis::Of(problem.input().dims, AxisOf(problem));
}

absl::StatusOr<double> EstimateArgMax(const Problem& problem) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  if (AlongAxis(problem).size > kLargestExactFloat) return Unsupported("the axis is too long");
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareArgMax(const Problem& problem, WeightCache& /*weights*/) {
  const SliceBlocks blocks = SliceBlocks::Whole(AlongAxis(problem));
  const bool largest = problem.Is(op::kArgMax);
  const bool last = problem.params.Get<ArgReduceParams>().select_last_index;
  return Kernel{.run = [=](const KernelCall& call) {
    blocks.ForEach(call.In<float>(), nullptr, 2 * kReduceCost,
                   [&](const AxisSlices& slices, float*, int64_t index) {
                     std::array<float, SliceBlocks::kMostSlices> places;
                     WidestMicrokernels().reductions.find_extreme(largest, last, slices,
                                                                  places.data());
                     std::copy_n(places.begin(), slices.count, call.Out<int64_t>() + index);
                   });
    return absl::OkStatus();
  }};
}

absl::StatusOr<double> EstimateSliceSoftmax(const Problem& problem) {
  const MiddleAxis shape = AlongAxis(problem);
  if (shape.inner == 1 && shape.size >= 64) return Unsupported("long rows have their own kernel");
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareRescaling(const Problem& problem, WeightCache& /*weights*/) {
  const SliceBlocks blocks = SliceBlocks::Whole(AlongAxis(problem));
  Rescaling rescaling = problem.Is(op::kSoftmax) ? Rescaling::kSoftmax : Rescaling::kLogSoftmax;
  if (problem.Is(op::kLpNormalization)) {
    rescaling =
        problem.params.Get<LpNormParams>().p == 1 ? Rescaling::kUnitAbsSum : Rescaling::kUnitLength;
  }
  return Kernel{.run = [=](const KernelCall& call) {
    blocks.ForEach(call.In<float>(), call.Out<float>(), kRescalingCost,
                   [&](const AxisSlices& slices, float* y, int64_t) {
                     WidestMicrokernels().reductions.rescale(rescaling, slices, y);
                   });
    return absl::OkStatus();
  }};
}

}  // namespace

void AddReductionKernels(KernelList& kernels) {
  const auto add = [&](OpId op, decltype(KernelDef::estimate) estimate,
                       decltype(KernelDef::prepare) prepare) {
    kernels.push_back({.op = op,
                       .variant = "fibers",
                       .types = {DataType::kF32},
                       .estimate = estimate,
                       .prepare = prepare});
  };
  for (const Reduction& reduction : kReductions)
    add(reduction.op, EstimateReduction, PrepareReduction);
  for (const OpId op : OpIds{op::kArgMax, op::kArgMin}) add(op, EstimateArgMax, PrepareArgMax);
  add(op::kSoftmax, EstimateSliceSoftmax, PrepareRescaling);
  for (const OpId op : OpIds{op::kLogSoftmax, op::kLpNormalization})
    add(op, nullptr, PrepareRescaling);
}

}  // namespace strop::simd
