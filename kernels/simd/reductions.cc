// Reductions, ArgMax, Softmax and LpNormalization of floats, along any axes.
#include "schema/ops/math/reductions.h"

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/reduction_stages.h"
#include "kernels/simd/simd.h"
#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/shape_rules.h"

namespace strop::simd {
namespace {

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

absl::StatusOr<double> EstimateReduction(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(KnownReducedAxes(problem).status());
  return UsualSeconds(problem, Backend::kSimd, target);
}

// Each stage but the first reads the results of the one before, which lie in scratch memory.
struct BoundStage {
  const MicrokernelTable* ukernels;
  ReductionStage stage;
  // Offsets into scratch memory. Without one, it is the kernel's input or output.
  std::optional<uint64_t> source;
  std::optional<uint64_t> target;

  void Run(const KernelCall& call, Region region) const {
    const float* x = source ? reinterpret_cast<float*>(call.scratch + *source) : call.In<float>();
    float* y = target ? reinterpret_cast<float*>(call.scratch + *target) : call.Out<float>();
    stage.Run(*ukernels, x, y, region);
  }
};

absl::Status BindReduction(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  STROP_ASSIGN_OR_RETURN(const Dims axes, KnownReducedAxes(problem));
  std::optional<uint64_t> source;
  ForEachReductionStage(
      ReductionOf(problem.op->id), problem.input().dims, axes,
      [&](const ReductionStage& stage, bool is_last) {
        BoundStage* bound = binder.Keep(BoundStage{&ukernels, stage, source});
        if (!is_last) {
          source = bound->target = binder.AddScratch(stage.blocks.slice_count() * sizeof(float));
        }
        const int64_t cost = stage.reduce == ReduceKind::kLogSumExp ? kRescalingCost : kReduceCost;
        binder.AddPhase<&BoundStage::Run>(bound, stage.blocks.count(),
                                          stage.blocks.BlockCost(cost, ukernels.lanes));
      });
  return absl::OkStatus();
}

MiddleAxis AlongAxis(const Problem& problem) {
  return MiddleAxis::Of(problem.input().dims, AxisOf(problem));
}

absl::StatusOr<double> EstimateArgMax(const Problem& problem, const Target& target) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  if (AlongAxis(problem).size > kLargestExactFloat) return Unsupported("the axis is too long");
  return UsualSeconds(problem, Backend::kSimd, target);
}

struct ExtremeSearch {
  const MicrokernelTable* ukernels;
  SliceBlocks blocks;
  bool largest;
  bool last;

  void Run(const KernelCall& call, Region region) const {
    FindExtremes(*ukernels, blocks, largest, last, call.In<float>(), call.Out<int64_t>(), region);
  }
};

absl::Status BindArgMax(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const SliceBlocks blocks = SliceBlocks::Whole(AlongAxis(problem));
  const ExtremeSearch search{&ukernels, blocks, problem.Is(op::kArgMax),
                             problem.params.Get<ArgReduceParams>().select_last_index};
  binder.AddPhase<&ExtremeSearch::Run>(binder.Keep(search), blocks.count(),
                                       blocks.BlockCost(2 * kReduceCost, ukernels.lanes));
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateSliceSoftmax(const Problem& problem, const Target& target) {
  const Operand& x = problem.input();
  const int64_t axis = WrapAxis(AxisOf(problem), x.rank());
  const MiddleAxis shape = MiddleAxis::Of(x.dims, axis);
  const bool has_rows = shape.inner == 1 && (x.dynamic_axes >> (axis + 1)) == 0;
  if (has_rows && (shape.size >= 64 || x.IsDynamic(axis))) {
    return Unsupported("rows that may be long have their own kernel");
  }
  return UsualSeconds(problem, Backend::kSimd, target);
}

struct SliceRescaling {
  const MicrokernelTable* ukernels;
  SliceBlocks blocks;
  Rescaling rescaling;

  void Run(const KernelCall& call, Region region) const {
    blocks.ForEach(call.In<float>(), call.Out<float>(), region,
                   [&](const AxisSlices& slices, float* y, int64_t) {
                     ukernels->reductions.rescale(rescaling, slices, y);
                   });
  }
};

absl::Status BindRescaling(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const SliceBlocks blocks = SliceBlocks::Whole(AlongAxis(problem));
  const Rescaling rescaling = RescalingOf(problem);
  binder.AddPhase<&SliceRescaling::Run>(binder.Keep(SliceRescaling{&ukernels, blocks, rescaling}),
                                        blocks.count(),
                                        blocks.BlockCost(kRescalingCost, ukernels.lanes));
  return absl::OkStatus();
}

}  // namespace

Reduction ReductionOf(OpId op) { return *std::ranges::find(kReductions, op, &Reduction::op); }

Rescaling RescalingOf(const Problem& problem) {
  if (const auto* norm = problem.params.Find<LpNormParams>()) {
    return norm->p == 1 ? Rescaling::kUnitAbsSum : Rescaling::kUnitLength;
  }
  return problem.Is(op::kSoftmax) ? Rescaling::kSoftmax : Rescaling::kLogSoftmax;
}

void AddReductionKernels(KernelList& kernels) {
  const auto add = [&](OpId op, decltype(KernelDef::estimate) estimate,
                       decltype(KernelDef::bind) bind) {
    kernels.push_back({.op = op,
                       .variant = "fibers",
                       .types = {DataType::kF32},
                       .estimate = estimate,
                       .bind = bind});
  };
  for (const Reduction& reduction : kReductions)
    add(reduction.op, EstimateReduction, BindReduction);
  for (const OpId op : OpIds{op::kArgMax, op::kArgMin}) add(op, EstimateArgMax, BindArgMax);
  add(op::kSoftmax, EstimateSliceSoftmax, BindRescaling);
  for (const OpId op : OpIds{op::kLogSoftmax, op::kLpNormalization})
    add(op, nullptr, BindRescaling);
}

}  // namespace strop::simd
