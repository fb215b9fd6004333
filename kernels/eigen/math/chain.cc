#include "schema/ops/math/chain.h"

#include "kernels/eigen/activation.h"
#include "kernels/eigen/math/broadcaster.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/stream_functions.h"

namespace strop {
namespace {

static_assert(Chain::kMostInputs <= Broadcaster::kMostInputs);

// Each step runs over a piece this long, so that the results of all steps fit in the L1 cache.
constexpr int64_t kChainPiece = 256;

struct BoundStep {
  ChainStep step;
  // Null for an activation.
  StreamFunction function;
};

void RunChainOnTile(absl::Span<const BoundStep> steps, size_t input_count,
                    const lanes::Stream* inputs, float* y, int64_t count) {
  std::array<std::array<float, kChainPiece>, Chain::kMostSteps> results;
  std::array<lanes::Stream, Chain::kMostInputs + Chain::kMostSteps> values;
  for (int64_t start = 0; start < count; start += kChainPiece) {
    const int64_t length = std::min(kChainPiece, count - start);
    for (size_t i = 0; i < input_count; ++i) values[i] = {inputs[i] + start, inputs[i].step};
    for (size_t i = 0; i < steps.size(); ++i) {
      const auto& [step, function] = steps[i];
      // Only the last step writes the output, which may be one of the inputs.
      float* result = i + 1 == steps.size() ? y + start : results[i].data();
      const std::array operands = {values[step.a], values[step.b]};
      if (function != nullptr) {
        function(operands.data(), result, length);
      } else if (operands[0].step == 0) {
        ApplyActivation(step.activation, operands[0].data, result, 1);
        std::fill_n(result + 1, length - 1, *result);
      } else {
        ApplyActivation(step.activation, operands[0].data, result, length);
      }
      values[input_count + i] = {result};
    }
  }
}

struct ChainJob {
  Broadcaster broadcaster;
  absl::Span<const BoundStep> steps;

  void Run(const KernelCall& call, Region tiles) const {
    broadcaster.Run(call.inputs, call.Out<float>(), tiles,
                    [&](const lanes::Stream* inputs, float* y, int64_t count) {
                      RunChainOnTile(steps, call.inputs.size(), inputs, y, count);
                    });
  }
};

absl::Status BindEigenChain(const Problem& problem, Binder& binder) {
  const std::vector<ChainStep>& given = problem.params.Get<Chain>().steps;
  const absl::Span<BoundStep> steps = binder.NewArray<BoundStep>(given.size());
  std::ranges::transform(given, steps.begin(), [](const ChainStep& step) -> BoundStep {
    if (step.op == ChainStep::Op::kActivation) return {step, nullptr};
    return {step, (step.is_binary() ? BinaryStreamFunction : UnaryStreamFunction)(step.id())};
  });
  const Broadcaster broadcaster(problem, binder);
  binder.AddPhase<&ChainJob::Run>(binder.Keep(ChainJob{broadcaster, steps}), broadcaster.tiles(),
                                  broadcaster.tile_elements() * std::ssize(steps));
  return absl::OkStatus();
}

}  // namespace

void AddEigenChainKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kElementwiseChain, .bind = BindEigenChain});
}

}  // namespace strop
