#include "optimizer/passes/fuse_padding.h"

#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

// op(Pad(x, zeros)) = op(x, more padding), for a convolution or pool
void FusePadding(Node& node, Patch& patch) {
  const Node* pad = ProducedBy(node.input(0), op::kPad);
  if (pad == nullptr || node.params.Find<WindowParams>() == nullptr) return;
  std::optional<Params> params;
  if (node.op->absorbing_zeros != nullptr) params = node.op->absorbing_zeros(node);
  if (!params) return patch.Decline("its own padding does not count as zeros");
  if (pad->params.Get<PadParams>().mode != PadParams::Mode::kConstant ||
      (pad->input(2) && ScalarOf(pad->input(2)) != 0)) {
    return patch.Decline("the Pad before it does not add zeros");
  }
  AbsorbPad(node, *std::move(params), patch);
}

}  // namespace

void AbsorbPad(const Node& node, Params params, Patch& patch) {
  const Node& pad = *node.input(0)->producer;
  const std::optional<Dims> amounts = PadAmounts(pad);
  if (!amounts) return patch.Decline("the amounts of the Pad before it are not constants");
  const int64_t rank = pad.input(0)->rank();
  const Dims& all = *amounts;
  if (std::ranges::min(all) < 0 || all[0] + all[1] + all[rank] + all[rank + 1] != 0) {
    return patch.Decline("the Pad before it crops, or pads the batch or the channels");
  }
  auto& window = params.Edit<WindowParams>();
  if (window.pads_to_same_size())
    return patch.Decline("its own padding depends on the input's size");

  if (window.auto_pad == WindowParams::AutoPad::kValid) window.pads.clear();
  window.auto_pad = WindowParams::AutoPad::kExplicit;
  const int64_t spatial = rank - 2;
  window.pads.resize(2 * spatial, 0);
  for (int64_t i = 0; i < spatial; ++i) {
    window.pads[i] += all[2 + i];
    window.pads[spatial + i] += all[rank + 2 + i];
  }

  std::vector<Value*> inputs = node.inputs;
  inputs[0] = pad.input(0);
  patch.Replace(patch.Rebuild(node, std::move(inputs), std::move(params)));
}

Pass FusePaddingPass() { return {"fuse-padding", "zero paddings fused", {FusePadding}}; }

}  // namespace strop
