// The phase of an STFT, as PyTorch exports it. ONNX has no atan2, and the exported arithmetic gives
// -pi on the negative real axis, where PyTorch gives pi. A real signal's first bin lies on that
// axis whenever it is negative, and a vocoder that reads the phase was trained on pi.
//
// ONNX Runtime hides the fault unless the length is a power of two: its rounding errors then move
// that bin just above the axis. Strop's is exactly real, so this pass moves it likewise.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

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

// The output of an STFT whose elements the value only picks or rearranges.
Value* SpectrumBehind(Value* value) {
  while (value->producer != nullptr && value->producer->op->picks_elements) {
    value = value->producer->input(0);
  }
  return ProducedBy(value, op::kSTFT) != nullptr ? value : nullptr;
}

std::optional<int64_t> FrameLengthOf(const Node& stft) {
  if (const std::optional<Dims> length = IntsOf(stft.input(3))) return length->front();
  const std::optional<Dims> window = stft.input(2) ? stft.input(2)->dims() : std::nullopt;
  return window ? std::optional(ElementCount(*window)) : std::nullopt;
}

// What `value` would be if it were picked from `other` in place of `spectrum`.
Value* PickedFrom(Value* other, const Value* spectrum, const Value* value, Patch& patch) {
  std::vector<const Value*> path;
  for (; value != spectrum; value = value->producer->input(0)) path.push_back(value);
  for (auto step = path.rbegin(); step != path.rend(); ++step) {
    const Node& node = *(*step)->producer;
    std::vector<Value*> inputs = node.inputs;
    inputs[0] = other;
    const auto output = std::ranges::find(node.outputs, *step) - node.outputs.begin();
    other = patch.Rebuild(node, std::move(inputs), node.params)[output];
  }
  return other;
}

// In Where(y > 0, atan(y / x) + pi, atan(y / x) - pi), the first bin's y counts as above 0
void RecognizePhase(Node& node, Patch& patch) {
  if (!node.Is(op::kWhere) || !MakesFloat32(node)) return;
  const std::optional<WithScalar> above = WithScalarOperand(node.input(0), op::kGreater);
  const Value* angle = BeforeHalfTurn(node.input(1), op::kAdd);
  if (!above || above->scalar != 0 || angle != BeforeHalfTurn(node.input(2), op::kSub)) return;
  const Node* arctangent = ProducedBy(angle, op::kAtan);
  const Node* slope = arctangent != nullptr ? ProducedBy(arctangent->input(0), op::kDiv) : nullptr;
  if (slope == nullptr || slope->input(0) != above->operand) return;
  Value* spectrum = SpectrumBehind(above->operand);
  const std::optional<int64_t> length =
      spectrum ? FrameLengthOf(*spectrum->producer) : std::nullopt;
  // A file could name any length, and the constant below has that size.
  constexpr int64_t kLongestFrame = 1 << 16;
  if (!length || *length < 1 || *length > kLongestFrame) return;
  if (std::has_single_bit(static_cast<uint64_t>(*length))) {
    return patch.Decline("ONNX Runtime also gives -pi, as the frame length is a power of two");
  }
  const bool is_onesided = spectrum->producer->params.Get<StftParams>().onesided;
  Tensor nudge = Tensor::Zeros(DataType::kF32, {is_onesided ? *length / 2 + 1 : *length, 2});
  nudge.mutable_data<float>()[1] = std::numeric_limits<float>::min();
  Value* nudged = patch.Add(op::kAdd, {spectrum, patch.AddConstant(nudge)});
  Value* y = PickedFrom(nudged, spectrum, above->operand, patch);
  Value* is_above = patch.Add(op::kGreater, {y, above->node->input(1)});
  patch.Replace(patch.Add(op::kWhere, {is_above, node.input(1), node.input(2)}));
}

}  // namespace

Pass RecognizePhasePass() {
  return {"recognize-phase", "phases of an STFT given PyTorch's sign of pi", {RecognizePhase}};
}

}  // namespace strop
