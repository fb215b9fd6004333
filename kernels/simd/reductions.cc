// Reductions, ArgMax, softmax and unit norms of floats, along any axes.
#include <algorithm>
#include <array>
#include <utility>

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/slice_blocks.h"
#include "schema/ops/op_def.h"

namespace strop::simd {
namespace {

// Per vector.
constexpr int64_t kFoldCost = 4;
constexpr int64_t kRescalingCost = 24;

struct Reduction {
  enum class Ending : uint8_t { kNone, kDivide, kRoot, kLog };

  absl::string_view op;
  Fold fold;
  // What combines partial results.
  Fold refold;
  Ending ending = Ending::kNone;
};

constexpr std::array<Reduction, 10> kReductions = {{
    {"ReduceSum", Fold::kSum, Fold::kSum},
    {"ReduceMean", Fold::kSum, Fold::kSum, Reduction::Ending::kDivide},
    {"ReduceLogSum", Fold::kSum, Fold::kSum, Reduction::Ending::kLog},
    {"ReduceL1", Fold::kAbsSum, Fold::kSum},
    {"ReduceSumSquare", Fold::kSquareSum, Fold::kSum},
    {"ReduceL2", Fold::kSquareSum, Fold::kSum, Reduction::Ending::kRoot},
    {"ReduceProd", Fold::kProduct, Fold::kProduct},
    {"ReduceMax", Fold::kMax, Fold::kMax},
    {"ReduceMin", Fold::kMin, Fold::kMin},
    {"ReduceLogSumExp", Fold::kLogSumExp, Fold::kLogSumExp},
}};

// Each stage reduces the last one's results: one run of neighbouring axes, or pieces of it.
std::vector<FiberBlocks> ReductionStages(const Problem& problem) {
  Dims dims = problem.input().dims;
  const Dims axes = ConstantReducedAxes(problem).value();
  const auto joins = [&](int64_t a) { return dims[a] == 1 || std::ranges::count(axes, a) > 0; };
  std::vector<FiberBlocks> stages;
  for (int64_t first = 0, end = 0; first < std::ssize(dims); first = ++end) {
    while (end < std::ssize(dims) && joins(end)) ++end;
    for (MiddleAxis shape = MiddleAxis::Of(dims, first, end); shape.size > 1;) {
      shape.size = stages.emplace_back(FiberBlocks::InPieces(shape)).pieces();
    }
    std::fill(dims.begin() + first, dims.begin() + end, 1);
  }
  if (stages.empty()) stages.push_back(FiberBlocks::Whole({.inner = ElementCount(dims)}));
  return stages;
}

void EndReduction(Reduction::Ending ending, float terms, float* y, int64_t count) {
  const VectorUnit& unit = WidestUnit();
  switch (ending) {
    case Reduction::Ending::kNone:
      return;
    case Reduction::Ending::kDivide:
      return unit.arithmetic(Arithmetic::kDiv, {y, 1}, {&terms, 0}, y, count);
    case Reduction::Ending::kRoot:
      return unit.arithmetic(Arithmetic::kSqrt, {y, 1}, {y, 1}, y, count);
    case Reduction::Ending::kLog:
      return unit.function(Function::kLog, {y, 1}, {}, y, count);
  }
}

absl::StatusOr<double> EstimateFold(const Problem& problem) {
  STROP_RETURN_IF_ERROR(ConstantReducedAxes(problem).status());
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareFold(const Problem& problem, WeightCache& /*weights*/) {
  const Reduction reduction = *std::ranges::find(kReductions, problem.op->name, &Reduction::op);
  const std::vector<FiberBlocks> stages = ReductionStages(problem);
  const int64_t terms = problem.input().count() / problem.output().count();
  size_t partial_results = 0;
  for (size_t i = 0; i + 1 < stages.size(); ++i) partial_results += stages[i].fiber_count();
  const auto run = [=](const KernelCall& call) {
    const auto* x = call.In<float>();
    auto* spare = reinterpret_cast<float*>(call.scratch);
    for (const FiberBlocks& stage : stages) {
      const Fold fold = &stage == &stages.front() ? reduction.fold : reduction.refold;
      const bool is_last = &stage == &stages.back();
      float* y = is_last ? call.Out<float>() : std::exchange(spare, spare + stage.fiber_count());
      stage.ForEach(x, nullptr, fold == Fold::kLogSumExp ? kRescalingCost : kFoldCost,
                    [&](const Fibers& fibers, float*, int64_t index) {
                      WidestUnit().fibers.fold(fold, fibers, y + index);
                      if (!is_last) return;
                      EndReduction(reduction.ending, static_cast<float>(terms), y + index,
                                   fibers.count);
                    });
      x = y;
    }
    return absl::OkStatus();
  };
  return Kernel{.run = run, .scratch_bytes = partial_results * sizeof(float)};
}

MiddleAxis AlongAxis(const Problem& problem) {
  return MiddleAxis::Of(problem.input().dims, problem.attrs.Int("axis"));
}

absl::StatusOr<double> EstimateArgMax(const Problem& problem) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  if (AlongAxis(problem).size > kLargestExactFloat) return Unsupported("the axis is too long");
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareArgMax(const Problem& problem, WeightCache& /*weights*/) {
  const FiberBlocks blocks = FiberBlocks::Whole(AlongAxis(problem));
  const bool largest = problem.op->name == "ArgMax";
  const bool last = problem.attrs.Flag("select_last_index");
  return Kernel{.run = [=](const KernelCall& call) {
    blocks.ForEach(call.In<float>(), nullptr, 2 * kFoldCost,
                   [&](const Fibers& fibers, float*, int64_t index) {
                     std::array<float, FiberBlocks::kMostFibers> places;
                     WidestUnit().fibers.find_extreme(largest, last, fibers, places.data());
                     std::copy_n(places.begin(), fibers.count, call.Out<int64_t>() + index);
                   });
    return absl::OkStatus();
  }};
}

absl::StatusOr<double> EstimateFiberSoftmax(const Problem& problem) {
  const MiddleAxis shape = AlongAxis(problem);
  if (shape.inner == 1 && shape.size >= 64) return Unsupported("long rows have their own kernel");
  return UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareRescaling(const Problem& problem, WeightCache& /*weights*/) {
  const FiberBlocks blocks = FiberBlocks::Whole(AlongAxis(problem));
  Rescaling rescaling =
      problem.op->name == "Softmax" ? Rescaling::kSoftmax : Rescaling::kLogSoftmax;
  if (problem.op->name == "LpNormalization") {
    rescaling = problem.attrs.Int("p") == 1 ? Rescaling::kUnitAbsSum : Rescaling::kUnitLength;
  }
  return Kernel{.run = [=](const KernelCall& call) {
    blocks.ForEach(call.In<float>(), call.Out<float>(), kRescalingCost,
                   [&](const Fibers& fibers, float* y, int64_t) {
                     WidestUnit().fibers.rescale(rescaling, fibers, y);
                   });
    return absl::OkStatus();
  }};
}

}  // namespace

void AddFiberKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view op, decltype(KernelDef::estimate) estimate,
                       decltype(KernelDef::prepare) prepare) {
    kernels.push_back({.op = op,
                       .variant = "fibers",
                       .types = {DataType::kF32},
                       .estimate = estimate,
                       .prepare = prepare});
  };
  for (const Reduction& reduction : kReductions) add(reduction.op, EstimateFold, PrepareFold);
  for (const char* op : {"ArgMax", "ArgMin"}) add(op, EstimateArgMax, PrepareArgMax);
  add("Softmax", EstimateFiberSoftmax, PrepareRescaling);
  for (const char* op : {"LogSoftmax", "LpNormalization"}) add(op, nullptr, PrepareRescaling);
}

}  // namespace strop::simd
