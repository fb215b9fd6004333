// Log, Erf, Softplus, Mish, Pow, and the activations that are scaled forms of others: Selu, Celu
// and Swish with an alpha.
#include <algorithm>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/broadcast_runs.h"
#include "kernels/simd/simd.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop::simd {
namespace {

// ParallelFor's cost of one vector.
constexpr int64_t kTranscendentalVectorCost = 24;
constexpr int64_t kPowerCost = 48;

template <Transcendental kFunction>
absl::Status RunTranscendental(const KernelCall& call) {
  ParallelFor(call.output().count(),
              CeilDivide(kTranscendentalVectorCost, WidestMicrokernels().lanes), [&](Share share) {
                WidestMicrokernels().transcendental(kFunction, {call.In<float>() + share.begin, 1},
                                                    {}, call.Out<float>() + share.begin,
                                                    share.end - share.begin);
              });
  return absl::OkStatus();
}

// Set so that Eigen's kernel for simple exponents wins over this one, and its general kernel loses.
absl::StatusOr<double> EstimatePower(const Problem& problem) {
  if (problem.input(1).type != DataType::kF32) return Unsupported("the exponent is not float32");
  return 1.5 * UsualSeconds(problem, Backend::kEigen);
}

absl::StatusOr<Kernel> PreparePower(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run = [runs = BroadcastRuns(problem, 2)](const KernelCall& call) {
    runs.ForEach(call, kPowerCost, [&](const BroadcastRuns::Input* x, int64_t at, int64_t count) {
      WidestMicrokernels().transcendental(Transcendental::kPow, {x[0].As<float>(), x[0].step},
                                          {x[1].As<float>(), x[1].step}, call.Out<float>() + at,
                                          count);
    });
    return absl::OkStatus();
  }};
}

// outer * activation(inner * x)
Kernel ScaledActivationKernel(float inner, ActivationArgs activation, float outer) {
  return {.run = [=](const KernelCall& call) {
    const MicrokernelTable& ukernels = WidestMicrokernels();
    ParallelFor(call.output().count(), CeilDivide(kTranscendentalVectorCost, ukernels.lanes),
                [&](Share share) {
                  for (int64_t at = share.begin; at < share.end; at += BroadcastRuns::kLongestRun) {
                    const int64_t count = std::min(BroadcastRuns::kLongestRun, share.end - at);
                    float* y = call.Out<float>() + at;
                    ukernels.arithmetic(Arithmetic::kMul, {call.In<float>() + at, 1}, {&inner, 0},
                                        y, count);
                    ukernels.activate(activation, y, y, count);
                    ukernels.arithmetic(Arithmetic::kMul, {y, 1}, {&outer, 0}, y, count);
                  }
                });
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareSelu(const Problem& problem, WeightCache& /*weights*/) {
  return ScaledActivationKernel(1, {ActivationKind::kElu, problem.params.Get<SeluParams>().alpha},
                                problem.params.Get<SeluParams>().gamma);
}

absl::StatusOr<double> EstimateStretched(const Problem& problem) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  if (!(alpha > 0x1p-10F && alpha < 0x1p10F)) return Unsupported("alpha is far from 1");
  // Slightly dearer than the kernel in chain.cc, so that it wins where alpha is 1.
  return 1.1 * UsualSeconds(problem, Backend::kSimd);
}

absl::StatusOr<Kernel> PrepareCelu(const Problem& problem, WeightCache& /*weights*/) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  return ScaledActivationKernel(1 / alpha, {ActivationKind::kElu, 1}, alpha);
}

absl::StatusOr<Kernel> PrepareStretchedSwish(const Problem& problem, WeightCache& /*weights*/) {
  const float alpha = problem.params.Get<AlphaParams>().alpha;
  return ScaledActivationKernel(alpha, {ActivationKind::kSilu}, 1 / alpha);
}

}  // namespace

void AddTranscendentalKernels(KernelList& kernels) {
  const KernelList table = {
      {.op = op::kLog, .run = RunTranscendental<Transcendental::kLog>},
      {.op = op::kErf, .run = RunTranscendental<Transcendental::kErf>},
      {.op = op::kSoftplus, .run = RunTranscendental<Transcendental::kSoftplus>},
      {.op = op::kMish, .run = RunTranscendental<Transcendental::kMish>},
      {.op = op::kPow, .estimate = EstimatePower, .prepare = PreparePower},
      {.op = op::kSelu, .prepare = PrepareSelu},
      {.op = op::kCelu, .estimate = EstimateStretched, .prepare = PrepareCelu},
      {.op = op::kSwish,
       .variant = "stretched",
       .estimate = EstimateStretched,
       .prepare = PrepareStretchedSwish},
  };
  for (const KernelDef& kernel : table) kernels.emplace_back(kernel).types = {DataType::kF32};
}

}  // namespace strop::simd
