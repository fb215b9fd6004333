#include "optimizer/passes/fuse_padding.h"

#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

// op(Pad(x, zeros)) = op(x, more padding), for a convolution or pool
void FusePadding(Node& node, Patch& patch) {
  const Node* pad = ProducedBy(node.input(0), "Pad");
  if (pad == nullptr || node.op->FindAttribute("auto_pad") == nullptr) return;
  std::optional<Attributes> attrs;
  if (node.op->absorbing_zeros != nullptr) attrs = node.op->absorbing_zeros(node);
  if (!attrs) return patch.Decline("its own padding does not count as zeros");
  if (pad->attrs.String("mode") != "constant" || (pad->input(2) && ScalarOf(pad->input(2)) != 0)) {
    return patch.Decline("the Pad before it does not add zeros");
  }
  AbsorbPad(node, *std::move(attrs), patch);
}

}  // namespace

void AbsorbPad(const Node& node, Attributes attrs, Patch& patch) {
  const Node& pad = *node.input(0)->producer;
  const std::optional<Dims> amounts = PadAmounts(pad);
  if (!amounts) return patch.Decline("the amounts of the Pad before it are not constants");
  const int64_t rank = pad.input(0)->rank();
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
  attrs.Set("auto_pad", "NOTSET");
  attrs.Set("pads", pads);
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = pad.input(0);
  patch.Replace(patch.Rebuild(node, std::move(inputs), std::move(attrs)));
}

Pass FusePaddingPass() { return {"fuse-padding", "zero paddings fused", {FusePadding}}; }

}  // namespace strop
