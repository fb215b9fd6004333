// QDQ propagation: operators that only move data run on the quantized integers, which changes no
// result.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "optimizer/passes/quantized/match.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// Adds a QuantizeLinear or DequantizeLinear whose scale and zero point are scalars, and so suit any
// rank.
Value* Rescale(OpId op, Value* value, float scale, DataType type, int32_t zero_point,
               Patch& patch) {
  return patch.Add(op,
                   {value, patch.Scalar(DataType::kF32, scale), patch.Scalar(type, zero_point)});
}

// op(Dequantize(q)) = Dequantize(op(q)). `inputs` are the new op's; input 0 is set to q here.
void ReplaceByStoredForm(const Node& node, const Dequantized& x, std::vector<Value*> inputs,
                         Patch& patch) {
  inputs[0] = x.stored;
  std::vector<Value*> outputs = patch.Rebuild(node, std::move(inputs), node.params);
  patch.SetOrigin(x.node->name, x.node->sources);
  for (Value*& output : outputs) {
    output = Rescale(op::kDequantizeLinear, output, x.scale, x.stored->type.element, x.zero_point,
                     patch);
  }
  patch.Replace(std::move(outputs));
}

bool PicksInEveryOutput(const Node& node) {
  return node.op->picks_elements && std::ranges::all_of(node.outputs, [](const Value* output) {
           return output->type.element == DataType::kF32;
         });
}

// The DequantizeLinear that makes the value from constants alone, or null.
const Node* StoredWeights(const Value* value) {
  const Node* node = ProducedBy(value, op::kDequantizeLinear);
  const auto is_constant = [](const Value* input) { return bool{input->constant}; };
  return node != nullptr && std::ranges::all_of(node->inputs, is_constant) ? node : nullptr;
}

Constant WithRank(const Constant& constant, size_t rank) {
  Dims dims = constant.dims();
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return constant.Reshaped(dims);
}

// The new shape for scales or zero points of shape `numbers`, when their tensor is reshaped.
// Nothing if the reshape splits or merges their axis.
std::optional<Dims> AfterReshaping(const Dims& numbers, DimSpan from, DimSpan to) {
  const int64_t count = ElementCount(numbers);
  if (count == 1) return Dims{};
  const size_t axis = std::ranges::find(numbers, count) - numbers.begin();
  for (size_t place = 0; axis < from.size() && place < to.size(); ++place) {
    if (to[place] == count && ElementCount(to.first(place)) == ElementCount(from.first(axis))) {
      Dims dims(to.size(), 1);
      dims[place] = count;
      return dims;
    }
  }
  return std::nullopt;
}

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
      node.Is(op::kPad) ? Dequantized::Of(node.input(0)) : std::nullopt;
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

// Nearest-neighbour resizing is exact on integers. Interpolation rounds, so it moves only if every
// reader quantizes the result with the input's scale and zero point anyway.
void ResizeStoredNumbers(Node& node, Patch& patch) {
  const std::optional<Dequantized> x =
      node.Is(op::kResize) ? Dequantized::Of(node.input(0)) : std::nullopt;
  if (!x || node.params.Get<ResizeParams>().crops()) return;
  const auto rounds_alike = [&](const Node* reader) {
    const std::optional<Quantizing> y = Quantizing::Of(*reader);
    return y && y->scale == x->scale && y->saturation.zero_point == x->zero_point &&
           y->saturation.type == x->stored->type.element;
  };
  if (node.params.Get<ResizeParams>().mode == ResizeParams::Mode::kNearest ||
      (node.output()->output_uses == 0 &&
       std::ranges::all_of(node.output()->readers, rounds_alike))) {
    ReplaceByStoredForm(node, *x, node.inputs, patch);
  }
}

// Transpose(Dequantize(w, scales, zero points)) = Dequantize of all three, transposed
void TransposeStoredWeights(Node& node, Patch& patch) {
  const Node* weights = node.Is(op::kTranspose) ? StoredWeights(node.input(0)) : nullptr;
  if (weights == nullptr) return;
  const Dims permutation = node.params.Get<TransposeParams>().Permutation(node.input(0)->rank());
  std::vector<Value*> inputs;
  for (const Value* input : weights->inputs) {
    inputs.push_back(patch.Transpose(
        patch.AddConstant(WithRank(input->constant, permutation.size())), permutation));
  }
  patch.Replace(patch.Rebuild(*weights, std::move(inputs), {}));
}

// reshape(Dequantize(w, scales)) = Dequantize(reshape(w), scales), if their axis stays whole
void ReshapeStoredWeights(Node& node, Patch& patch) {
  const Node* weights = node.op->reshapes ? StoredWeights(node.input(0)) : nullptr;
  const std::optional<Dims> to = weights != nullptr ? node.output()->dims() : std::nullopt;
  if (!to) return;
  const Dims& from = weights->input(0)->constant.dims();
  std::vector<Value*> inputs = {patch.AddConstant(weights->input(0)->constant.Reshaped(*to))};
  for (size_t i = 1; i < weights->inputs.size(); ++i) {
    const Constant& numbers = weights->inputs[i]->constant;
    const std::optional<Dims> dims =
        AfterReshaping(WithRank(numbers, from.size()).dims(), from, *to);
    if (!dims) return;
    inputs.push_back(patch.AddConstant(numbers.Reshaped(*dims)));
  }
  patch.Replace(patch.Rebuild(*weights, std::move(inputs), {}));
}

// Gather(Dequantize(w, scales), i) = Dequantize(Gather(w, i), Gather(scales, i)), so that a table
// of embeddings is never widened
void GatherStoredWeights(Node& node, Patch& patch) {
  const Node* weights = node.Is(op::kGather) ? StoredWeights(node.input(0)) : nullptr;
  if (weights == nullptr || node.output()->rank() < 0) return;
  const int64_t rank = node.input(0)->rank();
  const int64_t axis = (node.params.Get<GatherParams>().axis + rank) % rank;
  std::vector<Value*> inputs;
  for (const Value* input : weights->inputs) {
    const Constant numbers = WithRank(input->constant, rank);
    Dims dims = numbers.dims();
    if (inputs.empty() || dims[axis] != 1) {
      inputs.push_back(
          patch.Rebuild(node, {patch.AddConstant(numbers), node.input(1)}, node.params).front());
      continue;
    }
    dims.insert(dims.erase(dims.begin() + axis), node.input(1)->rank(), 1);
    inputs.push_back(patch.AddConstant(numbers.Reshaped(dims)));
  }
  patch.Replace(patch.Rebuild(*weights, std::move(inputs), {}));
}

// Quantize(clamp(op(a, b))) = op(Quantize(clamp(a)), Quantize(clamp(b)))
void QuantizeBeforeMoving(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* mover = y ? y->source->producer : nullptr;
  if (mover == nullptr || !IsBetterAfterQuantizing(*mover) || !OnlyReader(y->source) ||
      !std::ranges::all_of(y->clamps, [](const Node* c) { return OnlyReader(c->output()); })) {
    return;
  }
  std::vector<Value*> inputs = mover->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!mover->op->IsDataInput(i)) continue;
    for (auto clamp = y->clamps.rbegin(); clamp != y->clamps.rend(); ++clamp) {
      std::vector<Value*> operands = {inputs[i]};
      for (const int bound : {1, 2}) {
        const std::optional<double> number = ScalarOf((*clamp)->input(bound));
        operands.push_back(number ? patch.Scalar(DataType::kF32, *number) : nullptr);
      }
      inputs[i] = patch.Rebuild(**clamp, std::move(operands), (*clamp)->params).front();
    }
    patch.SetOrigin(node.name, node.sources);
    inputs[i] = Rescale(op::kQuantizeLinear, inputs[i], y->scale, y->saturation.type,
                        y->saturation.zero_point, patch);
  }
  patch.Replace(patch.Rebuild(*mover, std::move(inputs), mover->params));
}

}  // namespace

Pass KeepQuantizedPass() {
  return {"keep-quantized",
          "operators moved onto quantized numbers",
          {MoveStoredNumbers, PadStoredNumbers, ResizeStoredNumbers, TransposeStoredWeights,
           ReshapeStoredWeights, GatherStoredWeights, QuantizeBeforeMoving}};
}

}  // namespace strop
