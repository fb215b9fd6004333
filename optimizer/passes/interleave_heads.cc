// Transpose fusion for multi-head attention: Attention reads and writes [..., rows, heads, depth]
// by strides, in place of the transposes that split and join its heads.
#include <utility>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/attention.h"

namespace strop {
namespace {

// Whether the value is made by a Transpose of [..., rows, heads, depth] to [..., heads, rows,
// depth].
bool SwapsHeadsAndRows(const Value* value) {
  std::optional<Dims> order = PermutationBehind(value);
  if (!order || order->size() < 3) return false;
  std::swap((*order)[order->size() - 3], (*order)[order->size() - 2]);
  return IsIdentity(*order);
}

Params WithInterleavingFlipped(Params params, int bit) {
  params.Edit<AttentionParams>().interleaved ^= int64_t{1} << bit;
  return params;
}

// Attention(swap(q), swap(k), swap(v)) = Attention(q, k, v), read with other strides
void InterleaveInputs(Node& node, Patch& patch) {
  if (!node.Is(op::kAttention)) return;
  std::vector<Value*> inputs = node.inputs;
  Params params = node.params;
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    if (!SwapsHeadsAndRows(inputs[i]) || params.Get<AttentionParams>().IsTransposed(i)) continue;
    inputs[i] = inputs[i]->producer->input(0);
    params = WithInterleavingFlipped(std::move(params), i);
  }
  if (inputs != node.inputs)
    patch.Replace(patch.Rebuild(node, std::move(inputs), std::move(params)));
}

// swap(Attention(...)) = Attention(...), written with other strides
void InterleaveOutput(Node& node, Patch& patch) {
  Node* attention =
      SwapsHeadsAndRows(node.output()) ? ProducedBy(node.input(0), op::kAttention) : nullptr;
  if (attention == nullptr) return;
  patch.Consume(attention);
  patch.Replace(patch.Rebuild(*attention, attention->inputs,
                              WithInterleavingFlipped(attention->params, kInterleavedOutputBit)));
}

}  // namespace

Pass InterleaveHeadsPass() {
  return {"interleave-heads",
          "attentions rid of transposes of their inputs or output",
          {InterleaveInputs, InterleaveOutput}};
}

}  // namespace strop
