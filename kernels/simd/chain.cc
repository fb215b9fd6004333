// Float elementwise operators, alone or fused into an ElementwiseChain.
#include "schema/ops/math/chain.h"

#include <algorithm>
#include <limits>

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

struct ChainPlan {
  std::vector<ChainStep> steps;
  size_t input_count = 1;

  // ParallelFor's cost of one vector.
  int64_t cost() const {
    double total = 0;
    for (const ChainStep& step : steps) {
      const bool is_slow = step.op == Op::kDiv || step.op >= Op::kSqrt;
      total += step.op == Op::kActivation ? 2 + CostOf(step.activation) : is_slow ? 12 : 4;
    }
    return static_cast<int64_t>(total);
  }
};

absl::StatusOr<ChainPlan> PlanClip(const Problem& problem) {
  std::array bounds = {-std::numeric_limits<float>::infinity(),
                       std::numeric_limits<float>::infinity()};
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (!problem.has_input(i + 1)) continue;
    const Constant& bound = problem.input(i + 1).constant;
    if (bound) bounds[i] = *bound.Load().data<float>();
    if (!bound || std::isnan(bounds[i])) {
      return Unsupported("a bound is not a constant number");
    }
  }
  return ChainPlan{{{.activation = {Activation::Kind::kClip, bounds[0], bounds[1]}}}};
}

absl::StatusOr<ChainPlan> PlanChain(const Problem& problem) {
  if (problem.Is(op::kClip)) return PlanClip(problem);
  ChainPlan plan{.input_count = problem.inputs.size()};
  if (problem.Is(op::kElementwiseChain)) {
    plan.steps = problem.params.Get<Chain>().steps;
  } else if (const std::optional<Activation> activation =
                 UnaryActivation(problem.op->id, problem.params)) {
    plan.steps = {{.activation = *activation}};
  }
  if (const std::optional<Op> op = Chain::StepFor(problem.op->id); op && *op <= Op::kExp) {
    const ChainStep step{*op, 0, static_cast<int>(plan.input_count) - 1};
    if (step.b == (step.is_binary() ? 1 : 0)) plan.steps = {step};
  }
  if (plan.steps.empty()) return Unsupported("it has no loop for this function");
  return plan;
}

absl::StatusOr<double> EstimateChain(const Problem& problem) {
  STROP_RETURN_IF_ERROR(PlanChain(problem).status());
  return UsualSeconds(problem, Backend::kSimd);
}

void RunChain(const ChainPlan& plan, const BroadcastRuns::Input* inputs, float* y, int64_t count) {
  const MicrokernelTable& ukernels = WidestMicrokernels();
  alignas(kAlignment) std::array<std::array<float, BroadcastRuns::kLongestRun>, Chain::kMostSteps>
      results;
  std::array<FloatRun, Chain::kMostInputs + Chain::kMostSteps> values;
  for (size_t i = 0; i < plan.input_count; ++i) values[i] = {inputs[i].As<float>(), inputs[i].step};
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const ChainStep& step = plan.steps[i];
    const FloatRun a = values[step.a];
    // Only the last step writes the output, which may be one of the inputs.
    float* result = i + 1 == plan.steps.size() ? y : results[i].data();
    if (step.op == Op::kLog || step.op == Op::kErf) {
      ukernels.transcendental(step.op == Op::kLog ? Transcendental::kLog : Transcendental::kErf, a,
                              {}, result, count);
    } else if (step.op != Op::kActivation) {
      ukernels.arithmetic(static_cast<Arithmetic>(step.op), a, values[step.b], result, count);
    } else {
      ukernels.activate(ArgsOf(step.activation), a.data, result, a.step == 0 ? 1 : count);
      if (a.step == 0) std::fill_n(result + 1, count - 1, *result);
    }
    values[plan.input_count + i] = {result, 1};
  }
}

absl::StatusOr<Kernel> PrepareChain(const Problem& problem, WeightCache& /*weights*/) {
  STROP_ASSIGN_OR_RETURN(const ChainPlan plan, PlanChain(problem));
  return Kernel{.run = [plan, cost = plan.cost(),
                        runs = BroadcastRuns(problem, plan.input_count)](const KernelCall& call) {
    runs.ForEach(call, cost, [&](const BroadcastRuns::Input* inputs, int64_t index, int64_t count) {
      RunChain(plan, inputs, call.Out<float>() + index, count);
    });
    return absl::OkStatus();
  }};
}

}  // namespace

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
    kernels.push_back(
        {.op = op, .types = {DataType::kF32}, .estimate = EstimateChain, .prepare = PrepareChain});
  }
}

}  // namespace strop::simd
