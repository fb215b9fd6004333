// Operators that only move numbers about run on the stored integers, which changes no result.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

// As scalars, which broadcast against any rank.
Value* Rescale(absl::string_view op, Value* value, float scale, DataType type, int32_t zero_point,
               Patch& patch) {
  return patch.Add(op,
                   {value, patch.Scalar(DataType::kF32, scale), patch.Scalar(type, zero_point)});
}

// op(Dequantize(q)) = Dequantize(op(q)), where `inputs` has q and whatever else must change.
void ReplaceByStoredForm(const Node& node, const Dequantized& x, std::vector<Value*> inputs,
                         Patch& patch) {
  inputs[0] = x.stored;
  std::vector<Value*> outputs = patch.Rebuild(node, std::move(inputs), node.attrs);
  patch.SetOrigin(x.node->name, x.node->sources);
  for (Value*& output : outputs) {
    output =
        Rescale("DequantizeLinear", output, x.scale, x.stored->type.element, x.zero_point, patch);
  }
  patch.Replace(std::move(outputs));
}

bool PicksInEveryOutput(const Node& node) {
  return node.op->picks_elements && std::ranges::all_of(node.outputs, [](const Value* output) {
           return output->type.element == DataType::kF32;
         });
}

}  // namespace

void MoveStoredNumbers(Node& node, Patch& patch) {
  if (!PicksInEveryOutput(node)) return;
  const std::optional<Dequantized> x = Dequantized::Of(node.input(0));
  if (!x) return;
  std::vector<Value*> inputs = node.inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (!node.op->IsDataInput(i)) continue;
    const std::optional<Dequantized> other = Dequantized::Of(inputs[i]);
    if (!other || other->scale != x->scale || other->zero_point != x->zero_point ||
        other->stored->type.element != x->stored->type.element) {
      return;
    }
    inputs[i] = other->stored;
  }
  ReplaceByStoredForm(node, *x, std::move(inputs), patch);
}

void PadStoredNumbers(Node& node, Patch& patch) {
  const std::optional<Dequantized> x =
      node.Is("Pad") ? Dequantized::Of(node.input(0)) : std::nullopt;
  if (!x) return;
  float fill = 0;
  if (node.input(2) != nullptr) {
    const Constant given = RealConstant(node.input(2));
    if (!given || given.count() != 1) return;
    fill = *given.Load().data<float>();
  }
  const DataType type = x->stored->type.element;
  const int32_t stored_fill = Saturation::Of(type, x->zero_point).Apply(fill / x->scale);
  if (static_cast<float>(stored_fill - x->zero_point) * x->scale != fill) {
    return patch.Decline("it pads with ", fill, ", which its quantized input cannot hold");
  }
  ReplaceByStoredForm(
      node, *x, {nullptr, node.input(1), patch.Scalar(type, stored_fill), node.input(3)}, patch);
}

// Interpolating rounds, so it moves to the integers only where its result is rounded alike anyway.
void ResizeStoredNumbers(Node& node, Patch& patch) {
  const std::optional<Dequantized> x =
      node.Is("Resize") ? Dequantized::Of(node.input(0)) : std::nullopt;
  if (!x || node.attrs.String("coordinate_transformation_mode") == "tf_crop_and_resize") return;
  const auto rounds_alike = [&](const Node* reader) {
    const std::optional<Quantizing> y = Quantizing::Of(*reader);
    return y && y->scale == x->scale && y->saturation.zero_point == x->zero_point &&
           y->saturation.type == x->stored->type.element;
  };
  if (node.attrs.String("mode") == "nearest" ||
      (node.output()->output_uses == 0 &&
       std::ranges::all_of(node.output()->readers, rounds_alike))) {
    ReplaceByStoredForm(node, *x, node.inputs, patch);
  }
}

// Transpose(Dequantize(w, scales, zero points)) = Dequantize of all three, transposed
void TransposeStoredWeights(Node& node, Patch& patch) {
  const Node* weights =
      node.Is("Transpose") ? ProducedBy(node.input(0), "DequantizeLinear") : nullptr;
  if (weights == nullptr ||
      !std::ranges::all_of(weights->inputs, [](const Value* v) { return bool{v->constant}; }))
    return;
  const Dims permutation = TransposePermutation(node.attrs, node.input(0)->rank());
  std::vector<Value*> inputs;
  for (const Value* input : weights->inputs) {
    Dims dims = input->constant.dims();
    dims.insert(dims.begin(), permutation.size() - dims.size(), 1);
    inputs.push_back(
        patch.Transpose(patch.AddConstant(input->constant.Reshaped(dims)), permutation));
  }
  patch.Replace(patch.Rebuild(*weights, std::move(inputs), {}));
}

// Quantize(op(a, b)) = op(Quantize(a), Quantize(b))
void QuantizeBeforeMoving(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  Node* mover = node.Is("QuantizeLinear") ? node.input(0)->producer : nullptr;
  if (!y || mover == nullptr || mover->outputs.size() != 1 || !PicksInEveryOutput(*mover)) return;
  // Picking a few from many, such as rows of an embedding, is cheaper before quantizing.
  const std::optional<Dims> from = mover->input(0)->dims();
  const std::optional<Dims> to = mover->output()->dims();
  const bool thins_out = !from || !to || ElementCount(*from) > ElementCount(*to);
  if (thins_out && !mover->op->reshapes && !mover->op->IsDataInput(1) && !mover->Is("Transpose") &&
      !mover->Is("MaxPool"))
    return;
  if (mover->output()->readers.size() + mover->output()->output_uses > 1) return;
  std::vector<Value*> inputs = mover->inputs;
  patch.SetOrigin(node.name, node.sources);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!mover->op->IsDataInput(i)) continue;
    inputs[i] = Rescale("QuantizeLinear", inputs[i], y->scale, y->saturation.type,
                        y->saturation.zero_point, patch);
  }
  patch.Replace(patch.Rebuild(*mover, std::move(inputs), mover->attrs));
}

Pass KeepQuantizedPass() {
  return {"keep-quantized",
          "operators moved onto quantized numbers",
          {MoveStoredNumbers, PadStoredNumbers, ResizeStoredNumbers, TransposeStoredWeights,
           QuantizeBeforeMoving}};
}

}  // namespace strop
