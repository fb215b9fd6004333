// Light nodes next to a heavy one, whose work its kernel can do in passing.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

// A convolution or matrix product on floats, with no activation yet.
Node* OpenEpilogue(const Value* value) {
  Node* node = value->producer;
  const bool open = node != nullptr && node->op->has_epilogue() && IsFloat(value->type.element) &&
                    !Activation::From(node->attrs);
  return open ? node : nullptr;
}

// activation(product(...)) = product(..., activation)
void FuseActivation(Node& node, Patch& patch) {
  if (node.op->as_activation == nullptr) return;
  Node* product = OpenEpilogue(node.input(0));
  if (product == nullptr) return;
  const std::optional<Activation> activation = node.op->as_activation(node);
  if (!activation) return patch.Decline("its parameters are not ones that a kernel can fuse");
  Attributes attrs = product->attrs;
  activation->StoreIn(attrs);
  patch.Consume(product);
  patch.Replace(patch.Rebuild(*product, product->inputs, std::move(attrs)));
}

// product(...) + r = product(..., residual r). Either side may be the product.
template <int kSide>
void FuseResidual(Node& node, Patch& patch) {
  if (!(node.Is("Add") || node.Is("Sum")) || node.inputs.size() != 2) return;
  Node* product = OpenEpilogue(node.input(kSide));
  Value* residual = node.input(1 - kSide);
  if (product == nullptr || product->input(kResidualInput) != nullptr) return;
  if (residual == product->output() || residual->constant) return;
  if (!ProvablySameShape(residual, product->output())) {
    return patch.Decline("the two sides may differ in shape");
  }
  patch.Consume(product);
  patch.Replace(patch.Rebuild(
      *product, {product->input(0), product->input(1), product->input(kBiasInput), residual},
      product->attrs));
}

// window(Pad(x, zeros)) = window(x, more padding)
void FusePadding(Node& node, Patch& patch) {
  const Node* pad = ProducedBy(node.input(0), "Pad");
  if (pad == nullptr || node.op->FindAttribute("auto_pad") == nullptr) return;
  std::optional<Attributes> attrs;
  if (node.op->absorbing_zeros != nullptr) attrs = node.op->absorbing_zeros(node);
  if (!attrs) return patch.Decline("its own padding does not count as zeros");
  if (pad->attrs.String("mode") != "constant" || (pad->input(2) && ScalarOf(pad->input(2)) != 0)) {
    return patch.Decline("the Pad before it does not add zeros");
  }
  const std::optional<Dims> amounts = PadAmounts(*pad);
  if (!amounts) return patch.Decline("the amounts of the Pad before it are not constants");
  const int64_t rank = pad->input(0)->rank();
  const Dims& all = *amounts;
  if (std::ranges::min(all) < 0 || all[0] + all[1] + all[rank] + all[rank + 1] != 0) {
    return patch.Decline("the Pad before it crops, or pads the batch or the channels");
  }
  const std::string& auto_pad = node.attrs.String("auto_pad");
  if (auto_pad.starts_with("SAME"))
    return patch.Decline("its own padding depends on the input's size");

  Dims pads = auto_pad == "NOTSET" ? node.attrs.Ints("pads") : Dims();
  const int64_t spatial = rank - 2;
  pads.resize(2 * spatial, 0);
  for (int64_t i = 0; i < spatial; ++i) {
    pads[i] += all[2 + i];
    pads[spatial + i] += all[rank + 2 + i];
  }
  attrs->Set("auto_pad", "NOTSET");
  attrs->Set("pads", pads);
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = pad->input(0);
  patch.Replace(patch.Rebuild(node, std::move(inputs), *std::move(attrs)));
}

}  // namespace

Pass FuseActivationPass() { return {"fuse-activation", "activations fused", {FuseActivation}}; }

Pass FuseResidualPass() {
  return {"fuse-residual", "residual sums fused", {FuseResidual<0>, FuseResidual<1>}};
}

Pass FusePaddingPass() { return {"fuse-padding", "zero paddings fused", {FusePadding}}; }

}  // namespace strop
