// The phase of an STFT, as PyTorch exports it. ONNX has no atan2, and the exported arithmetic gives
// -pi on the negative real axis, where PyTorch gives pi. A real signal's first and last bins lie on
// that axis whenever they are negative, and a vocoder that reads the phase was trained on pi.
//
// ONNX Runtime hides the fault unless the length is a power of two: its rounding errors then move
// the bins off the axis, mostly to PyTorch's side. Strop's bins are exactly real.
#include <bit>
#include <cmath>
#include <numbers>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// The a of a + pi or a - pi, whichever `op` says.
Value* BeforeHalfTurn(const Value* value, OpId op) {
  const std::optional<WithScalar> turned = WithScalarOperand(value, op);
  return turned && std::abs(turned->scalar - std::numbers::pi) < 1e-5 ? turned->operand : nullptr;
}

// The frame length of the STFT from whose output the value's elements are taken.
std::optional<int64_t> FrameLengthBehind(const Value* value) {
  const Node* node = value->producer;
  while (node != nullptr && (node->op->reshapes || node->op->picks_elements)) {
    node = node->input(0)->producer;
  }
  if (node == nullptr || !node->Is(op::kSTFT)) return std::nullopt;
  if (const std::optional<Dims> length = IntsOf(node->input(3))) return length->front();
  const Value* window = node->input(2);
  if (window == nullptr || window->rank() != 1 || !window->type.shape->front().is_constant()) {
    return std::nullopt;
  }
  return window->type.shape->front().value();
}

// Where(y > 0, a + pi, a - pi) becomes Where(y >= 0, a + pi, a - pi), where a = atan(y / x)
void RecognizePhase(Node& node, Patch& patch) {
  if (!node.Is(op::kWhere)) return;
  const std::optional<WithScalar> above = WithScalarOperand(node.input(0), op::kGreater);
  const Value* angle = BeforeHalfTurn(node.input(1), op::kAdd);
  if (!above || above->scalar != 0 || angle != BeforeHalfTurn(node.input(2), op::kSub)) return;
  const Node* arctangent = ProducedBy(angle, op::kAtan);
  const Node* slope = arctangent != nullptr ? ProducedBy(arctangent->input(0), op::kDiv) : nullptr;
  if (slope == nullptr || slope->input(0) != above->operand) return;
  const std::optional<int64_t> length = FrameLengthBehind(above->operand);
  if (!length) return;
  if (std::has_single_bit(static_cast<uint64_t>(*length))) {
    return patch.Decline("ONNX Runtime also gives -pi, as the frame length is a power of two");
  }
  Value* upper_half = patch.Add(op::kGreaterOrEqual, above->node->inputs);
  patch.Replace(patch.Add(op::kWhere, {upper_half, node.input(1), node.input(2)}));
}

}  // namespace

Pass RecognizePhasePass() {
  return {"recognize-phase", "phases of an STFT given PyTorch's sign of pi", {RecognizePhase}};
}

}  // namespace strop
