// Epilogue fusion: an activation or a residual add after a convolution or GEMM moves into its
// kernel.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

// The value's producer, if it is a float convolution or GEMM with no fused activation yet.
Node* OpenEpilogue(const Value* value) {
  Node* node = value->producer;
  const bool open = node != nullptr && node->op->has_epilogue() && IsFloat(value->type.element) &&
                    !node->params.Get<Activation>();
  return open ? node : nullptr;
}

// activation(layer(...)) = layer(..., activation)
void FuseActivation(Node& node, Patch& patch) {
  if (node.op->as_activation == nullptr) return;
  Node* layer = OpenEpilogue(node.input(0));
  if (layer == nullptr) return;
  const std::optional<Activation> activation = node.op->as_activation(node);
  if (!activation) return patch.Decline("its parameters are not ones that a kernel can fuse");
  Params params = layer->params;
  params.Edit<Activation>() = *activation;
  patch.Consume(layer);
  patch.Replace(patch.Rebuild(*layer, layer->inputs, std::move(params)));
}

// PRelu(convolution(...), slopes) = convolution(..., slopes). One slope for all channels is a
// LeakyRelu, which FuseActivation takes.
void FusePRelu(Node& node, Patch& patch) {
  if (!node.Is(op::kPRelu) || node.op->as_activation(node)) return;
  Node* layer = OpenEpilogue(node.input(0));
  if (layer == nullptr || layer->params.Find<ChannelSlopes>() == nullptr) return;
  const std::optional<WeightChannels> channels = layer->op->weight_channels(*layer);
  if (!channels) return;
  const std::optional<std::vector<double>> slopes =
      PerChannel(node.input(1), layer->output()->rank(), 1, channels->groups * channels->channels);
  if (!slopes) return patch.Decline("the slopes are not one constant for each channel");
  const std::vector<float> floats(slopes->begin(), slopes->end());
  if (!std::ranges::equal(floats, *slopes))
    return patch.Decline("float32 does not hold the slopes");
  Params params = layer->params;
  params.Edit<Activation>().has_slopes = true;
  params.Edit<ChannelSlopes>().values = floats;
  patch.Consume(layer);
  patch.Replace(patch.Rebuild(*layer, layer->inputs, std::move(params)));
}

// layer(...) + r = layer(..., residual r). The layer is input kSide of the sum.
template <int kSide>
void FuseResidual(Node& node, Patch& patch) {
  if (!(node.Is(op::kAdd) || node.Is(op::kSum)) || node.inputs.size() != 2) return;
  Node* layer = OpenEpilogue(node.input(kSide));
  Value* residual = node.input(1 - kSide);
  if (layer == nullptr || layer->input(kResidualInput) != nullptr) return;
  if (residual == layer->output() || residual->constant) return;
  if (!ProvablySameShape(residual, layer->output())) {
    return patch.Decline("the two sides may differ in shape");
  }
  patch.Consume(layer);
  patch.Replace(patch.Rebuild(*layer, InputsWith(*layer, kResidualInput, residual), layer->params));
}

}  // namespace

Pass FuseActivationPass() {
  return {"fuse-activation", "activations fused", {FusePRelu, FuseActivation}};
}

Pass FuseResidualPass() {
  return {"fuse-residual", "residual sums fused", {FuseResidual<0>, FuseResidual<1>}};
}

}  // namespace strop
