// Fuses a residual add or a Pad into a quantized convolution, GEMM or pool.
#include <algorithm>

#include "optimizer/passes/fuse_padding.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"

namespace strop {
namespace {

bool IsIntegerConvOrGemm(const Node* node) {
  return node != nullptr && node->op->FindAttribute("sum_output") != nullptr;
}

}  // namespace

// QuantizedAdd(layer(...), r) = layer(..., residual r), with both roundings kept
void FuseIntegerResidual(Node& node, Patch& patch) {
  if (!node.Is("QuantizedAdd") || node.input(0) == node.input(1) ||
      !ProvablySameShape(node.input(0), node.input(1)))
    return;
  for (const int side : {0, 1}) {
    Node* layer = node.input(side)->producer;
    if (!IsIntegerConvOrGemm(layer) || layer->input(kResidualInput) != nullptr ||
        !OnlyReader(layer->output()) || node.input(1 - side)->constant) {
      continue;
    }
    Requantization requantization = Requantization::From(layer->attrs);
    requantization.sum = QuantizedPair::From(node.attrs);
    if (side == 1) {
      std::ranges::reverse(requantization.sum.zero_points);
      std::ranges::reverse(requantization.sum.multipliers);
    }
    Attributes attrs = layer->attrs;
    requantization.StoreIn(attrs, /*has_residual=*/true);
    std::vector<Value*> inputs = layer->inputs;
    inputs.resize(std::max<size_t>(inputs.size(), kResidualInput + 1));
    inputs[kResidualInput] = node.input(1 - side);
    patch.Consume(layer);
    return patch.Replace(patch.Rebuild(*layer, std::move(inputs), std::move(attrs)));
  }
}

// op(Pad(x, zero point)) = op(x, more padding), for a convolution or an average pool
void FuseIntegerPadding(Node& node, Patch& patch) {
  const Node* pad = ProducedBy(node.input(0), "Pad");
  const bool convolves = node.Is("QuantizedConv");
  if (pad == nullptr || !(convolves || node.Is("QuantizedAveragePool"))) return;
  const auto number = [](const Value* value) { return value != nullptr ? ScalarOf(value) : 0; };
  const std::optional<double> zero_point =
      convolves ? number(node.input(kInputZeroPointInput))
                : QuantizedAverage::From(node.attrs).input_zero_point;
  if (pad->attrs.String("mode") != "constant" || !zero_point ||
      number(pad->input(2)) != zero_point) {
    return patch.Decline("the Pad before it does not add its zero point");
  }
  std::optional<Attributes> attrs =
      FindOp(convolves ? "Conv" : "AveragePool")->absorbing_zeros(node);
  if (attrs) AbsorbPad(node, *std::move(attrs), patch);
}

}  // namespace strop
