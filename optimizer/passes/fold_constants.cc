// Constant folding.
#include "kernels/evaluate.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// A constant that is spread over a large shape would bloat a saved model. It is folded when a plan
// is made instead.
constexpr int64_t kSmallResultElements = 1 << 16;
constexpr int64_t kMostGrowth = 4;

bool WouldBloat(const Node& node) {
  int64_t read = 0;
  int64_t written = 0;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant) read += input->constant.count();
  }
  for (const Value* output : node.outputs) written += ElementCount(output->dims().value());
  return written > kSmallResultElements && written > kMostGrowth * read;
}

// op(constants...) = constant
void ReplaceByConstants(const Node& node, Patch& patch) {
  const absl::StatusOr<std::vector<Constant>> constants = Fold(node);
  if (!constants.ok()) return patch.Decline(constants.status().message());
  std::vector<Value*> outputs;
  for (size_t i = 0; i < constants->size(); ++i) {
    outputs.push_back(patch.graph().AddConstant((*constants)[i], node.outputs[i]->name));
  }
  patch.Replace(std::move(outputs));
}

// Dequantizing is skipped, since fusions must still find it in front of quantized weights.
void FoldConstantNode(Node& node, Patch& patch) {
  if (!node.Is(op::kDequantizeLinear) && !node.Is(op::kBlockDequantize) && CanFold(node) &&
      !WouldBloat(node))
    ReplaceByConstants(node, patch);
}

// Folds the small DequantizeLinear constants that QDQ fusion left. Large ones stay quantized in a
// saved model, and are widened when it is planned.
void FoldSmallDequantized(Node& node, Patch& patch) {
  constexpr int64_t kLargestWidenedConstant = 1024;
  if (node.Is(op::kDequantizeLinear) && CanFold(node) &&
      node.input(0)->constant.count() <= kLargestWidenedConstant) {
    ReplaceByConstants(node, patch);
  }
}

}  // namespace

Pass FoldSmallDequantizedPass() {
  return {.name = "fold-dequantized",
          .summary = "small quantized constants widened",
          .rules = {FoldSmallDequantized},
          .is_local = true};
}

Pass FoldConstantsPass() {
  return {.name = "fold-constants",
          .summary = "nodes computed ahead of time",
          .rules = {FoldConstantNode},
          .is_local = true};
}

}  // namespace strop
