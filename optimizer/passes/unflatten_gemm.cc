// Removes the reshapes to and from two dimensions that exporters put around a GEMM.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

bool HasFusableReader(const Value& value) {
  return std::ranges::any_of(value.readers, [](const Node* reader) {
    return reader->op->as_activation != nullptr || reader->Is(op::kAdd);
  });
}

// Reshape(Gemm(x as rows, w, b), [..., n]) = MatMul(x as [..., k], w, b), which can then take the
// activation or the residual sum that follows
void UnflattenGemm(Node& node, Patch& patch) {
  if (!node.Is(op::kReshape) || node.output()->rank() < 3) return;
  Node* gemm = node.input(0)->producer;
  if (gemm == nullptr || !(gemm->Is(op::kGemm) || gemm->op->Computes(op::kMatMul))) return;
  if (!gemm->op->has_epilogue()) return;
  if (gemm->input(0)->rank() != 2 || gemm->input(kWeightsInput)->rank() != 2) return;
  if (!gemm->op->weight_channels(*gemm) || gemm->input(kResidualInput)) return;
  if (node.input(1)->constant ? !HasFusableReader(*node.output()) : !node.input(1)->elements)
    return;

  Value* weights = gemm->input(kWeightsInput);
  if (const GemmParams* params = gemm->As(op::kGemm)) {
    if (params->trans_a || params->alpha != 1) return;
    if (params->trans_b && !weights->constant) return;
    if (params->trans_b) weights = patch.Transpose(weights, {1, 0});
  }
  Shape target = *node.output()->type.shape;
  if (target.back() != weights->type.shape->back()) return;
  target.back() = weights->type.shape->front();
  Value* x = gemm->input(0);
  if (x->producer != nullptr && x->producer->op->reshapes) x = x->producer->input(0);
  if (x->type.shape != target) {
    const std::optional<Dims> shape = ReshapeTarget(*x, target);
    if (!shape) return;
    x = patch.Add(op::kReshape, {x, patch.Ints(*shape)});
  }

  patch.Consume(gemm);
  if (!gemm->Is(op::kGemm)) {
    return patch.Replace(patch.Rebuild(*gemm, InputsWith(*gemm, 0, x), gemm->params));
  }
  patch.Replace(patch.Add(op::kMatMul, {x, weights, gemm->input(kBiasInput)},
                          {.activation = gemm->params.Get<Activation>()}));
}

}  // namespace

Pass UnflattenGemmPass() {
  return {"unflatten-products", "reshapes around matrix products removed", {UnflattenGemm}};
}

}  // namespace strop
