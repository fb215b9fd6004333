// Fuses a batch norm that is decomposed into per-channel arithmetic.
#include <algorithm>
#include <cmath>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"

namespace strop {
namespace {

// A step of arithmetic with one constant for each channel.
struct ChannelStep {
  Node* node;
  Value* operand;
  std::vector<double> constants;
};

std::optional<ChannelStep> ChannelStepBehind(const Value* value, OpId op) {
  for (const auto& [node, operand, constant] : OperandsOf(value, op)) {
    if (operand->rank() < 2 || !(*operand->type.shape)[1].is_constant()) continue;
    if (ScalarOf(constant)) continue;
    const int64_t channels = (*operand->type.shape)[1].value();
    if (auto constants = PerChannel(constant, operand->rank(), 1, channels)) {
      return ChannelStep{node, operand, *std::move(constants)};
    }
  }
  return std::nullopt;
}

// (x - mean) / deviation * gain + shift = BatchNormalization(x). The deviation and the gain may
// already be merged into one factor.
void RecognizeBatchNorm(Node& node, Patch& patch) {
  if (!MakesFloat32(node)) return;
  const std::optional<ChannelStep> shift = ChannelStepBehind(node.output(), op::kAdd);
  if (!shift) return;
  std::vector<Node*> path;
  Value* x = shift->operand;
  std::vector<double> scale(shift->constants.size(), 1);
  while (path.size() < 2) {
    const bool divides = ProducedBy(x, op::kDiv) != nullptr;
    const std::optional<ChannelStep> step = ChannelStepBehind(x, divides ? op::kDiv : op::kMul);
    if (!step) break;
    for (size_t i = 0; i < scale.size(); ++i) {
      scale[i] *= divides ? 1 / step->constants[i] : step->constants[i];
    }
    path.push_back(step->node);
    x = step->operand;
  }
  const std::optional<ChannelStep> mean = ChannelStepBehind(x, op::kSub);
  if (path.empty() || !mean) return;
  if (!std::ranges::all_of(scale, [](double s) { return std::isfinite(static_cast<float>(s)); })) {
    return patch.Decline("a channel would get an infinite or undefined scale");
  }
  path.push_back(mean->node);
  patch.Consume(path);
  const auto list = [&](const std::vector<double>& values) {
    return patch.AddConstant(
        Tensor::Of({std::ssize(values)}, std::vector<float>(values.begin(), values.end())));
  };
  patch.Replace(patch.Add(op::kBatchNormalization,
                          {mean->operand, list(scale), list(shift->constants),
                           list(mean->constants), list(std::vector<double>(scale.size(), 1))},
                          {.epsilon = 0.0F}));
}

}  // namespace

Pass RecognizeBatchNormPass() {
  return {"recognize-batch-norm", "spelled-out batch norms made one node", {RecognizeBatchNorm}};
}

}  // namespace strop
