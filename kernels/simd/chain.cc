// Float elementwise operators, alone or fused into an ElementwiseChain.
#include "kernels/simd/chain.h"

#include <algorithm>
#include <limits>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/broadcast_runs.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop::simd {
namespace {

using Op = ChainStep::Op;
static_assert(static_cast<int>(Arithmetic::kExp) == static_cast<int>(Op::kExp));
static_assert(Chain::kMostInputs <= BroadcastRuns::kMostInputs);

int64_t VectorCost(absl::Span<const ChainStep> steps) {
  double total = 0;
  for (const ChainStep& step : steps) {
    const bool is_slow = step.op == Op::kDiv || step.op >= Op::kSqrt;
    total += step.op == Op::kActivation ? 2 + CostOf(step.activation) : is_slow ? 12 : 4;
  }
  return static_cast<int64_t>(total);
}

absl::StatusOr<ChainStep> StepOfClip(const Problem& problem) {
  std::array bounds = {-std::numeric_limits<float>::infinity(),
                       std::numeric_limits<float>::infinity()};
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (!problem.has_input(i + 1)) continue;
    const Operand& bound = problem.input(i + 1);
    if (bound.constant) bounds[i] = static_cast<float>(bound.ReadKnown<double>()[0]);
    if (!bound.constant || std::isnan(bounds[i])) {
      return Unsupported("a bound is not a constant number");
    }
  }
  return ChainStep{.activation = {Activation::Kind::kClip, bounds[0], bounds[1]}};
}

absl::StatusOr<double> EstimateChain(const Problem& problem, const Target& target) {
  if (!problem.Is(op::kElementwiseChain)) STROP_RETURN_IF_ERROR(OnlyStepOf(problem).status());
  return UsualSeconds(problem, Backend::kSimd, target);
}

struct ChainPlan {
  const MicrokernelTable* ukernels;
  absl::Span<const ChainStep> steps;
  size_t input_count;
  BroadcastRuns runs;
};

[[gnu::flatten]] void RunSteps(const ChainPlan& plan, const BroadcastRuns::Input* inputs, float* y,
                               int64_t count) {
  const MicrokernelTable& ukernels = *plan.ukernels;
  alignas(kAlignment) std::array<std::array<float, BroadcastRuns::kLongestRun>, Chain::kMostSteps>
      results;
  std::array<FloatRun, Chain::kMostInputs + Chain::kMostSteps> values;
  for (size_t i = 0; i < plan.input_count; ++i) values[i] = {inputs[i].As<float>(), inputs[i].step};
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const ChainStep& step = plan.steps[i];
    const FloatRun a = values[step.a];
    // Only the last step writes the output, which may be one of the inputs.
    float* result = i + 1 == plan.steps.size() ? y : results[i].data();
    if (step.op <= Op::kExp) {
      ukernels.arithmetic(static_cast<Arithmetic>(step.op), a, values[step.b], result, count);
    } else if (step.op != Op::kActivation) {
      ukernels.transcendental(TranscendentalOf(step.op), a, {}, result, count);
    } else {
      ukernels.activate(ArgsOf(step.activation), a.data, result, a.step == 0 ? 1 : count);
      if (a.step == 0) std::fill_n(result + 1, count - 1, *result);
    }
    values[plan.input_count + i] = {result, 1};
  }
}

void RunChain(const ChainPlan& plan, const KernelCall& call, Region runs) {
  plan.runs.ForEach(call, runs, [&](const BroadcastRuns::Input* inputs, int64_t at, int64_t count) {
    RunSteps(plan, inputs, call.Out<float>() + at, count);
  });
}

absl::StatusOr<double> EstimateHalfChain(const Problem& problem, const Target& target) {
  const auto has_loop = [](const ChainStep& step) {
    return step.op < Op::kSqrt || step.op == Op::kActivation;
  };
  if (problem.Is(op::kElementwiseChain) &&
      !std::ranges::all_of(problem.params.Get<Chain>().steps, has_loop)) {
    return Unsupported("a step has no float16 form");
  }
  return EstimateChain(problem, target);
}

[[gnu::flatten]] void RunHalfChain(const ChainPlan& plan, const KernelCall& call, Region runs) {
  const HalfMicrokernels& ukernels = plan.ukernels->half;
  using Buffer = std::array<uint16_t, BroadcastRuns::kLongestRun>;
  alignas(kAlignment) std::array<Buffer, Chain::kMostSteps> results;
  std::array<HalfRun, Chain::kMostInputs + Chain::kMostSteps> values;
  plan.runs.ForEach(call, runs, [&](const BroadcastRuns::Input* inputs, int64_t at, int64_t count) {
    for (size_t i = 0; i < plan.input_count; ++i) {
      values[i] = {inputs[i].As<uint16_t>(), inputs[i].step};
    }
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const ChainStep& step = plan.steps[i];
      const HalfRun a = values[step.a];
      uint16_t* result = i + 1 == plan.steps.size() ? call.Out<uint16_t>() + at : results[i].data();
      if (step.op != Op::kActivation) {
        ukernels.arithmetic(static_cast<Arithmetic>(step.op), a, values[step.b], result, count);
      } else {
        ukernels.activate(ArgsOf(step.activation), a.data, result, a.step == 0 ? 1 : count);
        if (a.step == 0) std::fill_n(result + 1, count - 1, *result);
      }
      values[plan.input_count + i] = {result, 1};
    }
  });
}

template <auto kRun>
absl::Status BindChain(const Problem& problem, Binder& binder) {
  absl::Span<const ChainStep> steps;
  if (problem.Is(op::kElementwiseChain)) {
    steps = problem.params.Get<Chain>().steps;
  } else {
    STROP_ASSIGN_OR_RETURN(const ChainStep step, OnlyStepOf(problem));
    steps = {binder.Keep(step), 1};
  }
  const size_t input_count = problem.Is(op::kClip) ? 1 : problem.inputs.size();
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const BroadcastRuns runs(problem, input_count, binder);
  binder.AddPhase<kRun>(binder.Keep(ChainPlan{&ukernels, steps, input_count, runs}), runs.count(),
                        runs.RunCost(VectorCost(steps), ukernels.lanes));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ChainStep> OnlyStepOf(const Problem& problem) {
  if (problem.Is(op::kClip)) return StepOfClip(problem);
  if (const std::optional<Op> op = Chain::StepFor(problem.op->id); op && *op <= Op::kExp) {
    const ChainStep step{*op, 0, static_cast<int>(problem.inputs.size()) - 1};
    if (step.b == (step.is_binary() ? 1 : 0)) return step;
  }
  if (const std::optional<Activation> activation =
          UnaryActivation(problem.op->id, problem.params)) {
    return ChainStep{.activation = *activation};
  }
  return Unsupported("it has no loop for this function");
}

void AddChainKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kElementwiseChain,
                             op::kAdd,
                             op::kSub,
                             op::kMul,
                             op::kDiv,
                             op::kMin,
                             op::kMax,
                             op::kPRelu,
                             op::kNeg,
                             op::kAbs,
                             op::kSqrt,
                             op::kReciprocal,
                             op::kExp,
                             op::kClip,
                             op::kRelu,
                             op::kLeakyRelu,
                             op::kElu,
                             op::kHardSigmoid,
                             op::kHardSwish,
                             op::kSigmoid,
                             op::kTanh,
                             op::kSwish,
                             op::kGelu}) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .estimate = EstimateChain,
                       .bind = BindChain<RunChain>});
  }
}

void AddHalfChainKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kElementwiseChain,
                             op::kAdd,
                             op::kSub,
                             op::kMul,
                             op::kDiv,
                             op::kMin,
                             op::kMax,
                             op::kPRelu,
                             op::kNeg,
                             op::kAbs,
                             op::kClip,
                             op::kRelu,
                             op::kLeakyRelu,
                             op::kElu,
                             op::kHardSigmoid,
                             op::kHardSwish,
                             op::kSigmoid,
                             op::kTanh,
                             op::kSwish,
                             op::kGelu}) {
    kernels.push_back({.op = op,
                       .variant = "f16",
                       .types = {DataType::kF16},
                       .features = feature::kNeonFp16,
                       .estimate = EstimateHalfChain,
                       .bind = BindChain<RunHalfChain>});
  }
}

}  // namespace strop::simd
