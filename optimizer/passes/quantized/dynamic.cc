// Fuses what ONNX Runtime's quantize_dynamic makes of a MatMul or a Conv into one node. The passes
// for float layers then give it its bias, residual and activation.
#include "schema/ops/quantized/dynamic.h"

#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// An integer convolution or MatMul of a DynamicQuantizeLinear's bytes, and the nodes that scale its
// sums.
struct ScaledSums {
  // The layer comes first.
  std::vector<Node*> nodes;
  const Node* quantize = nullptr;
  std::vector<Value*> factors;
  // Null unless the sums include a bias, rounded down to a multiple of `bias_unit`.
  Value* bias = nullptr;
  const Value* bias_unit = nullptr;
};

// The size of the layer's channel axis, which is followed by `trailing` more.
struct ChannelAxis {
  explicit ChannelAxis(const Node& layer) {
    const std::optional<Shape>& shape = layer.output()->type.shape;
    if (!shape || layer.input(kWeightsInput)->rank() < 2) return;
    trailing = IsConvolution(*layer.op) ? std::ssize(*shape) - 2 : 0;
    size = (*shape)[shape->size() - 1 - trailing];
  }

  Dim size = 1;
  int64_t trailing = 0;
};

// Whether `numbers` broadcasts against the layer's result as one number, or one for each channel.
bool VariesOnlyByChannel(const Value& numbers, const Node& layer) {
  const std::optional<Dims> dims = numbers.dims();
  if (!dims || numbers.rank() > std::max<int64_t>(layer.output()->rank(), 0)) return false;
  const int64_t count = ElementCount(*dims);
  const ChannelAxis channels(layer);
  const int64_t axis = numbers.rank() - 1 - channels.trailing;
  return count == 1 || (axis >= 0 && (*dims)[axis] == count && channels.size == count);
}

std::optional<ScaledSums> IntegerSumsBehind(const Value* value) {
  Node* layer = value->producer;
  if (layer == nullptr || !(layer->Is(op::kQuantizedMatMul) || layer->Is(op::kQuantizedConv))) {
    return std::nullopt;
  }
  const Node* quantize = ProducedBy(layer->input(0), op::kDynamicQuantizeLinear);
  if (quantize == nullptr || layer->input(0) != quantize->outputs[0] ||
      layer->input(kInputZeroPointInput) != quantize->outputs[2] ||
      layer->input(kBiasInput) != nullptr ||
      !layer->params.Get<Requantization>().multipliers.empty()) {
    return std::nullopt;
  }
  return ScaledSums{{layer}, quantize};
}

// Older versions of the tool quantize a bias on every run: sums + reshape(int32(floor(bias /
// unit))).
std::optional<ScaledSums> BiasedSumsBehind(const Value* value) {
  for (const Operands& add : OperandsOf(value, op::kAdd)) {
    std::optional<ScaledSums> sums = IntegerSumsBehind(add.first);
    const Value* steps = add.second;
    if (steps->producer != nullptr && steps->producer->op->reshapes) {
      steps = steps->producer->input(0);
    }
    const Node* cast = ProducedBy(steps, op::kCast);
    const Node* floor = cast != nullptr ? ProducedBy(cast->input(0), op::kFloor) : nullptr;
    const Node* divide = floor != nullptr ? ProducedBy(floor->input(0), op::kDiv) : nullptr;
    if (!sums || divide == nullptr || !VariesOnlyByChannel(*add.second, *sums->nodes.front()) ||
        divide->input(0)->type.shape != Shape{ChannelAxis(*sums->nodes.front()).size}) {
      continue;
    }
    sums->nodes.push_back(add.node);
    sums->bias = divide->input(0);
    sums->bias_unit = divide->input(1);
    return sums;
  }
  return IntegerSumsBehind(value);
}

std::optional<ScaledSums> SumsBehind(const Value* value, int most_products) {
  if (Node* cast = ProducedBy(value, op::kCast)) {
    std::optional<ScaledSums> sums = BiasedSumsBehind(cast->input(0));
    if (sums) sums->nodes.push_back(cast);
    return sums;
  }
  if (most_products == 0) return std::nullopt;
  for (const Operands& product : OperandsOf(value, op::kMul)) {
    std::optional<ScaledSums> sums = SumsBehind(product.first, most_products - 1);
    if (!sums) continue;
    if (sums->bias != nullptr && (product.second != sums->bias_unit || !sums->factors.empty())) {
      return std::nullopt;
    }
    sums->nodes.push_back(product.node);
    // A product of the two scales may serve other layers too, so it is not consumed.
    const Node* both = ProducedBy(product.second, op::kMul);
    if (both != nullptr && std::ranges::count(both->inputs, sums->quantize->outputs[1]) > 0) {
      sums->factors.insert(sums->factors.end(), both->inputs.begin(), both->inputs.end());
    } else {
      sums->factors.push_back(product.second);
    }
    return sums;
  }
  return std::nullopt;
}

// q, s, z = DynamicQuantizeLinear(x)
// float(integer layer(q, w, z, zw)) * (s * sw) = dynamic layer(x, w, sw, zw), in any order of
// factors
void FuseDynamicLayer(Node& node, Patch& patch) {
  if (!node.Is(op::kMul) || !MakesFloat32(node)) return;
  std::optional<ScaledSums> sums = SumsBehind(node.output(), 2);
  if (!sums || std::erase(sums->factors, sums->quantize->outputs[1]) != 1 ||
      sums->factors.size() > 1) {
    return;
  }
  const Node& layer = *sums->nodes.front();
  Value* scale = sums->factors.empty() ? patch.Scalar(DataType::kF32, 1) : sums->factors.front();
  if (!VariesOnlyByChannel(*scale, layer)) {
    return patch.Decline("its weights do not have one scale, or one for each output channel");
  }
  sums->nodes.pop_back();
  for (Node* fused : sums->nodes) patch.Consume(fused);
  const std::vector<Value*> inputs = {
      sums->quantize->input(0),          layer.input(kWeightsInput), sums->bias, nullptr, scale,
      layer.input(kWeightZeroPointInput)};
  const QuantizedConvParams* conv = layer.As(op::kQuantizedConv);
  patch.Replace(conv != nullptr ? patch.Add(op::kDynamicQuantizedConv, inputs, {conv->geometry})
                                : patch.Add(op::kDynamicQuantizedMatMul, inputs));
}

}  // namespace

Pass FuseDynamicQuantizationPass() {
  return {"fuse-dynamic-quantization", "dynamically quantized layers fused", {FuseDynamicLayer}};
}

}  // namespace strop
