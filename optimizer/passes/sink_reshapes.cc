// Moves a reshape past the bias and the activation of a convolution or GEMM, so that they can be
// fused. TensorFlow's one-dimensional convolutions have a Squeeze in between.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

// How far back to look for the layer: enough for a transpose, a bias and a decomposed batch norm.
constexpr int kMostStepsFromGemm = 6;

bool FollowsConvOrGemm(const Value* value) {
  for (int step = 0; step <= kMostStepsFromGemm && value != nullptr; ++step) {
    const Node* node = value->producer;
    if (node == nullptr) return false;
    if (node->op->has_epilogue()) return true;
    value = node->Is(op::kTranspose) ? node->input(0) : OnlyVariableOperand(*node);
  }
  return false;
}

// A constant of shape `dims` broadcasts against `after`. Returns the shape with which it meets the
// same elements in `before`, if there is one.
std::optional<Dims> DimsBeforeReshape(const Dims& dims, absl::Span<const Dim> after,
                                      absl::Span<const Dim> before) {
  const int64_t count = ElementCount(dims);
  if (count == 1) return Dims();
  const auto* long_axis = std::ranges::find(dims, count);
  if (count == 0 || long_axis == dims.end()) return std::nullopt;
  const Dim stride = Product(after.last(dims.end() - long_axis - 1));
  for (size_t behind = 0; behind < before.size(); ++behind) {
    if (before[before.size() - 1 - behind] != count || Product(before.last(behind)) != stride)
      continue;
    Dims moved(behind + 1, 1);
    moved.front() = count;
    return moved;
  }
  return std::nullopt;
}

// op(reshape(x), constants...) = reshape(op(x, constants...))
void SinkReshapeThrough(Node& node, Patch& patch) {
  const Value* operand = OnlyVariableOperand(node);
  Node* reshape = operand != nullptr ? operand->producer : nullptr;
  if (reshape == nullptr || !reshape->op->reshapes) return;
  Value* x = reshape->input(0);
  if (x->rank() < 0 || !FollowsConvOrGemm(x)) return;

  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) {
    if (input == operand) {
      input = x;
    } else if (input != nullptr) {
      const std::optional<Dims> dims =
          DimsBeforeReshape(input->constant.dims(), *operand->type.shape, *x->type.shape);
      if (!dims) return patch.Decline("its constant follows no single axis of the reshaped value");
      input = patch.AddConstant(input->constant.Reshaped(*dims));
    }
  }
  std::vector<Value*> reshape_inputs = reshape->inputs;
  reshape_inputs.front() = patch.Rebuild(node, std::move(inputs), node.params).front();
  patch.Replace(patch.Rebuild(*reshape, std::move(reshape_inputs), reshape->params));
  patch.Consume(reshape);
}

}  // namespace

Pass SinkReshapesPass() {
  return {"sink-reshapes", "reshapes moved past a bias or an activation", {SinkReshapeThrough}};
}

}  // namespace strop
