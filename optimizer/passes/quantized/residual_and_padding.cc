// Fuses a residual add or a Pad into a quantized convolution, GEMM or pool.
#include <algorithm>

#include "optimizer/passes/fuse_padding.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/activation.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

bool IsIntegerConvOrGemm(const Node* node) {
  return node != nullptr && node->params.Find<Requantization>() != nullptr;
}

}  // namespace

// QuantizedAdd(layer(...), r) = layer(..., residual r), with both roundings kept
void FuseIntegerResidual(Node& node, Patch& patch) {
  if (!node.Is(op::kQuantizedAdd) || node.input(0) == node.input(1) ||
      !ProvablySameShape(node.input(0), node.input(1)))
    return;
  for (const int side : {0, 1}) {
    Node* layer = node.input(side)->producer;
    if (!IsIntegerConvOrGemm(layer) || layer->input(kResidualInput) != nullptr ||
        !OnlyReader(layer->output()) || node.input(1 - side)->constant) {
      continue;
    }
    Params params = layer->params;
    auto& requantization = params.Edit<Requantization>();
    requantization.has_sum = true;
    requantization.rounds_before_sum = true;
    requantization.sum = node.params.Get<QuantizedPair>();
    if (side == 1) {
      std::ranges::reverse(requantization.sum.zero_points);
      std::ranges::reverse(requantization.sum.multipliers);
    }

    std::vector<Value*> inputs = layer->inputs;
    inputs.resize(std::max<size_t>(inputs.size(), kResidualInput + 1));
    inputs[kResidualInput] = node.input(1 - side);
    patch.Consume(layer);
    return patch.Replace(patch.Rebuild(*layer, std::move(inputs), std::move(params)));
  }
}

// op(Pad(x, zero point)) = op(x, more padding), for a convolution or an average pool
void FuseIntegerPadding(Node& node, Patch& patch) {
  const Node* pad = ProducedBy(node.input(0), op::kPad);
  const bool convolves = node.Is(op::kQuantizedConv);
  if (pad == nullptr || !(convolves || node.Is(op::kQuantizedAveragePool))) return;
  const auto number = [](const Value* value) { return value != nullptr ? ScalarOf(value) : 0; };
  const std::optional<double> zero_point =
      convolves ? number(node.input(kInputZeroPointInput))
                : node.params.Get<QuantizedAverage>().input_zero_point;
  if (pad->params.Get<PadParams>().mode != PadParams::Mode::kConstant || !zero_point ||
      number(pad->input(2)) != zero_point) {
    return patch.Decline("the Pad before it does not add its zero point");
  }
  std::optional<Params> params = FindOp(node.op->float_form)->absorbing_zeros(node);
  if (params) AbsorbPad(node, *std::move(params), patch);
}

}  // namespace strop
