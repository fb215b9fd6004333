// Removes the reshapes to and from two dimensions that exporters put around a GEMM.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

bool HasFusableReader(const Value& value) {
  return std::ranges::any_of(value.readers, [](const Node* reader) {
    return reader->op->as_activation != nullptr || reader->Is("Add");
  });
}

// Reshape(Gemm(x as rows, w, b), [..., n]) = MatMul(x as [..., k], w, b), which can then take the
// activation or the residual sum that follows
void UnflattenGemm(Node& node, Patch& patch) {
  if (!node.Is("Reshape") || node.output()->rank() < 3) return;
  Node* gemm = node.input(0)->producer;
  if (gemm == nullptr || !(gemm->Is("Gemm") || gemm->Is("MatMul"))) return;
  if (gemm->input(0)->rank() != 2 || gemm->input(kWeightsInput)->rank() != 2) return;
  if (!gemm->op->weight_channels(*gemm) || gemm->input(kResidualInput)) return;
  if (node.input(1)->constant ? !HasFusableReader(*node.output()) : !node.input(1)->elements)
    return;

  Value* weights = gemm->input(kWeightsInput);
  if (gemm->Is("Gemm")) {
    const Attributes& attrs = gemm->attrs;
    if (attrs.Flag("transA") || attrs.Float("alpha") != 1) return;
    if (attrs.Flag("transB") && !weights->constant) return;
    if (attrs.Flag("transB")) weights = patch.Transpose(weights, {1, 0});
  }
  Shape target = *node.output()->type.shape;
  if (target.back() != weights->type.shape->back()) return;
  target.back() = weights->type.shape->front();
  Value* x = gemm->input(0);
  if (x->producer != nullptr && x->producer->op->reshapes) x = x->producer->input(0);
  if (x->type.shape != target) {
    const std::optional<Dims> shape = ReshapeTarget(*x, target);
    if (!shape) return;
    x = patch.Add("Reshape", {x, patch.Ints(*shape)});
  }
  Attributes attrs;
  Activation::From(gemm->attrs).StoreIn(attrs);
  patch.Consume(gemm);
  patch.Replace(patch.Add("MatMul", {x, weights, gemm->input(kBiasInput)}, std::move(attrs)));
}

}  // namespace

Pass UnflattenGemmPass() {
  return {"unflatten-products", "reshapes around matrix products removed", {UnflattenGemm}};
}

}  // namespace strop
