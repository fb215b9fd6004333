// Log, Erf, Sin, Cos, Softplus, Mish, Pow, and the activations that are scaled forms of others:
// Selu, Celu and Swish with an alpha.
#include <algorithm>
#include <array>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/broadcast_runs.h"
#include "kernels/simd/chain.h"
#include "kernels/simd/simd.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop::simd {
namespace {

// What one vector adds to a task's cost.
constexpr int64_t kTranscendentalVectorCost = 24;
constexpr int64_t kPowerCost = 48;

struct TranscendentalLoop {
  const MicrokernelTable* ukernels;
  Transcendental function;

  void Run(const KernelCall& call, Region elements) const {
    ukernels->transcendental(function, {call.In<float>() + elements.begin, 1}, {},
                             call.Out<float>() + elements.begin, elements.end - elements.begin);
  }
};

absl::Status BindTranscendental(const Problem& problem, Binder& binder) {
  const Transcendental function = TranscendentalOf(problem.op->id);
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  binder.AddPhase<&TranscendentalLoop::Run>(binder.Keep(TranscendentalLoop{&ukernels, function}),
                                            problem.output().count(),
                                            CeilDivide(kTranscendentalVectorCost, ukernels.lanes));
  return absl::OkStatus();
}

// Set so that Eigen's kernel for simple exponents wins over this one, and its general kernel loses.
absl::StatusOr<double> EstimatePower(const Problem& problem, const Target& target) {
  if (problem.input(1).type != DataType::kF32) return Unsupported("the exponent is not float32");
  return 1.5 * UsualSeconds(problem, Backend::kEigen, target);
}

struct PowerLoop {
  const MicrokernelTable* ukernels;
  BroadcastRuns runs;

  void Run(const KernelCall& call, Region region) const {
    runs.ForEach(call, region, [&](const BroadcastRuns::Input* x, int64_t at, int64_t count) {
      ukernels->transcendental(Transcendental::kPow, {x[0].As<float>(), x[0].step},
                               {x[1].As<float>(), x[1].step}, call.Out<float>() + at, count);
    });
  }
};

absl::Status BindPower(const Problem& problem, Binder& binder) {
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  const BroadcastRuns runs(problem, 2, binder);
  binder.AddPhase<&PowerLoop::Run>(binder.Keep(PowerLoop{&ukernels, runs}), runs.count(),
                                   runs.RunCost(kPowerCost, ukernels.lanes));
  return absl::OkStatus();
}

// outer * activation(inner * x)
struct ScaledActivation {
  float inner;
  ActivationArgs activation;
  float outer;
  const MicrokernelTable* ukernels = nullptr;

  void Run(const KernelCall& call, Region elements) const {
    for (int64_t at = elements.begin; at < elements.end; at += BroadcastRuns::kLongestRun) {
      const int64_t count = std::min(BroadcastRuns::kLongestRun, elements.end - at);
      float* y = call.Out<float>() + at;
      ukernels->arithmetic(Arithmetic::kMul, {call.In<float>() + at, 1}, {&inner, 0}, y, count);
      ukernels->activate(activation, y, y, count);
      ukernels->arithmetic(Arithmetic::kMul, {y, 1}, {&outer, 0}, y, count);
    }
  }
};

absl::Status BindScaled(ScaledActivation scaled, const Problem& problem, Binder& binder) {
  scaled.ukernels = &WidestMicrokernels(binder.target());
  binder.AddPhase<&ScaledActivation::Run>(
      binder.Keep(scaled), problem.output().count(),
      CeilDivide(kTranscendentalVectorCost, scaled.ukernels->lanes));
  return absl::OkStatus();
}

absl::Status BindSelu(const Problem& problem, Binder& binder) {
  const auto& selu = problem.params.Get<SeluParams>();
  return BindScaled({1, {ActivationKind::kElu, selu.alpha}, selu.gamma}, problem, binder);
}

absl::StatusOr<double> EstimateStretched(const Problem& problem, const Target& target) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  if (!(alpha > 0x1p-10F && alpha < 0x1p10F)) return Unsupported("alpha is far from 1");
  // Slightly dearer than the kernel in chain.cc, so that it wins where alpha is 1.
  return 1.1 * UsualSeconds(problem, Backend::kSimd, target);
}

absl::Status BindCelu(const Problem& problem, Binder& binder) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  return BindScaled({1 / alpha, {ActivationKind::kElu, 1}, alpha}, problem, binder);
}

absl::Status BindStretchedSwish(const Problem& problem, Binder& binder) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  return BindScaled({alpha, {ActivationKind::kSilu}, 1 / alpha}, problem, binder);
}

}  // namespace

Transcendental TranscendentalOf(OpId op) {
  // In the order of Transcendental.
  static constexpr std::array<OpId, 7> kOps = {op::kLog,      op::kErf,  op::kSin, op::kCos,
                                               op::kSoftplus, op::kMish, op::kPow};
  return static_cast<Transcendental>(std::ranges::find(kOps, op) - kOps.begin());
}

void AddTranscendentalKernels(KernelList& kernels) {
  const KernelList table = {
      {.op = op::kLog, .bind = BindTranscendental},
      {.op = op::kErf, .bind = BindTranscendental},
      {.op = op::kSin, .bind = BindTranscendental},
      {.op = op::kCos, .bind = BindTranscendental},
      {.op = op::kSoftplus, .bind = BindTranscendental},
      {.op = op::kMish, .bind = BindTranscendental},
      {.op = op::kPow, .estimate = EstimatePower, .bind = BindPower},
      {.op = op::kSelu, .bind = BindSelu},
      {.op = op::kCelu, .estimate = EstimateStretched, .bind = BindCelu},
      {.op = op::kSwish,
       .variant = "stretched",
       .estimate = EstimateStretched,
       .bind = BindStretchedSwish},
  };
  for (const KernelDef& kernel : table) kernels.emplace_back(kernel).types = {DataType::kF32};
}

}  // namespace strop::simd
