#include "optimizer/passes/quantized/match.h"

#include <algorithm>

#include "kernels/evaluate.h"
#include "optimizer/passes/match.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

bool IsUsableScale(double scale) { return std::isfinite(scale) && scale > 0; }

bool IsFloat32(const Value* value) { return value->type.element == DataType::kF32; }

}  // namespace

std::optional<Dequantized> Dequantized::Of(const Value* value) {
  Node* node = ProducedBy(value, op::kDequantizeLinear);
  if (node == nullptr || !IsFloat32(value) ||
      !kQuantizedTypes.Contains(node->input(0)->type.element)) {
    return std::nullopt;
  }
  const std::optional<double> scale = ScalarOf(node->input(1));
  const std::optional<double> zero_point = node->input(2) ? ScalarOf(node->input(2)) : 0;
  if (!scale || !zero_point || !IsUsableScale(*scale)) return std::nullopt;
  return Dequantized{node, node->input(0), static_cast<float>(*scale),
                     static_cast<int32_t>(*zero_point)};
}

std::optional<DequantizedChannels> DequantizedChannels::Of(const Value* value, int64_t axis) {
  const Node* node = ProducedBy(value, op::kDequantizeLinear);
  if (node == nullptr || !IsFloat32(value) || value->rank() < 0) return std::nullopt;
  const auto numbers = [&](const Value* input) -> std::optional<std::vector<double>> {
    if (input == nullptr) return std::vector<double>{0};
    if (!input->constant || input->constant.count() == 0) return std::nullopt;
    std::vector<double> all = input->constant.Load().ToDoubles();
    if (std::ranges::count(all, all.front()) == std::ssize(all)) return std::vector{all.front()};
    if (axis < 0 || axis >= value->rank()) return std::nullopt;
    return PerChannel(input, value->rank(), axis, std::ssize(all));
  };
  std::optional<std::vector<double>> scales = numbers(node->input(1));
  std::optional<std::vector<double>> zero_points = numbers(node->input(2));
  // Exporters give a channel of zeros the scale 0.
  const auto usable = [](double scale) { return scale == 0 || IsUsableScale(scale); };
  if (!scales || !zero_points || !std::ranges::all_of(*scales, usable)) return std::nullopt;
  return DequantizedChannels{node->input(0), *std::move(scales), *std::move(zero_points)};
}

ChannelAxes ChannelAxes::Of(const Node& layer) {
  if (layer.Is(op::kConv)) return {0, 1};
  if (layer.Is(op::kConvTranspose)) return {1, 1};
  if (layer.Is(op::kGemm)) return {layer.params.Get<GemmParams>().trans_b ? 0 : 1, 1};
  const int64_t rank = layer.input(kWeightsInput)->rank();
  return {rank > 1 ? rank - 1 : -1, rank > 1 ? layer.output()->rank() - 1 : -1};
}

std::optional<Activation> AsClamp(const Node& node) {
  const auto activation = node.op->as_activation ? node.op->as_activation(node) : std::nullopt;
  if (!activation) return std::nullopt;
  const bool clamps =
      activation->kind == Activation::Kind::kRelu ||
      (activation->kind == Activation::Kind::kClip && activation->alpha <= activation->beta);
  return clamps ? activation : std::nullopt;
}

Node* OnlyReader(const Value* value) {
  return value->readers.size() == 1 && value->output_uses == 0 ? value->readers.front() : nullptr;
}

bool IsBetterAfterQuantizing(const Node& node) {
  if (!node.op->picks_elements || node.outputs.size() != 1 || !IsFloat32(node.output())) {
    return false;
  }
  if (node.op->reshapes || node.op->IsDataInput(1) || node.Is(op::kMaxPool)) return true;
  // An operator that shrinks its input, such as an embedding look-up, should run first, so that
  // less is quantized. One that keeps or grows the size should run on the quantized data.
  const std::optional<Shape>& from = node.input(0)->type.shape;
  const std::optional<Shape>& to = node.output()->type.shape;
  if (!from || !to) return false;
  const Dim read = Product(*from);
  const Dim written = Product(*to);
  return read == written ||
         (read.is_constant() && written.is_constant() && read.value() < written.value());
}

std::optional<Quantizing> Quantizing::Of(const Node& node) {
  if (!node.Is(op::kQuantizeLinear) || !IsFloat32(node.input(0)) || !IsFloat32(node.input(1)))
    return std::nullopt;
  const DataType type = node.output()->type.element;
  const std::optional<double> scale = ScalarOf(node.input(1));
  const std::optional<double> zero_point = ScalarOf(node.input(2));
  if (!scale || !zero_point || !IsUsableScale(*scale) || !kQuantizedTypes.Contains(type))
    return std::nullopt;
  Quantizing result{node.input(0),
                    {},
                    static_cast<float>(*scale),
                    Saturation::Of(type, static_cast<int32_t>(*zero_point))};

  // Quantizing is monotonic, so a clamp before it equals a clamp to the quantized bounds after it.
  while (Node* clamp = result.source->producer) {
    const std::optional<Activation> activation = AsClamp(*clamp);
    if (!activation) break;
    const bool is_clip = activation->kind == Activation::Kind::kClip;
    const int32_t min = result.saturation.Apply(is_clip ? activation->alpha / result.scale : 0);
    if (is_clip) result.saturation.max = result.saturation.Apply(activation->beta / result.scale);
    result.saturation.min = min;
    result.clamps.push_back(clamp);
    result.source = clamp->input(0);
  }
  return result;
}

void Quantizing::ConsumeInto(Patch& patch) const {
  patch.Consume(source->producer);
  for (Node* clamp : clamps) patch.Consume(clamp);
}

Constant RealConstant(const Value* value) {
  if (value == nullptr || !IsFloat32(value)) return {};
  const Node* node = ProducedBy(value, op::kDequantizeLinear);
  if (node == nullptr || !CanFold(*node)) return value->constant;
  const absl::StatusOr<std::vector<Constant>> folded = Fold(*node);
  return folded.ok() ? folded->front() : Constant();
}

}  // namespace strop
