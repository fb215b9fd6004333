// Lookup tables (LUTs): an elementwise function of one quantized tensor has few possible results,
// so they are computed ahead of time.
#include <algorithm>

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/portable_functions.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/registry.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// The stored number whose bits, read as unsigned, are `index`.
int32_t StoredNumber(DataType type, int64_t index) {
  const Saturation range = Saturation::Of(type);
  return static_cast<int32_t>(index > range.max ? index - TableSize(type) : index);
}

int32_t LookUp(const Node& lookup, int32_t stored) {
  const auto& table = lookup.params.Get<LookupParams>().table;
  return static_cast<int32_t>(table.Read<int64_t>()[stored & (table.count() - 1)]);
}

// Replaces the rule's node by Lookup(source), or by `source` if the table is the identity. `entry`
// maps each quantized input to its result.
void ReplaceByTable(Value* source, DataType type, absl::FunctionRef<int32_t(int32_t)> entry,
                    const std::vector<Node*>& consumed, std::string function, Patch& patch) {
  const DataType source_type = source->type.element;
  Tensor table = Tensor::Allocate(type, {TableSize(source_type)});
  bool changes = type != source_type;
  for (int64_t i = 0; i < table.count(); ++i) {
    const int32_t stored = StoredNumber(source_type, i);
    const int32_t result = entry(stored);
    changes |= result != stored;
    StoreElement<int64_t>(type, table.mutable_data(), i, result);
  }
  if (!changes) return patch.Replace(source);
  for (Node* node : consumed) patch.Consume(node);
  patch.Replace(
      patch.Add(op::kLookup, {source}, {.table = table, .function = std::move(function)}));
}

// Evaluates a float expression of one quantized tensor for every integer that the tensor can hold.
class Tabulator {
 public:
  // Nothing unless the value is an elementwise function of one such tensor and of scalars.
  std::optional<Tensor> ValuesOf(const Value* value) {
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    std::optional<Tensor> values = Compute(value);
    if (values) known_[value] = *values;
    return values;
  }

  Value* source() const { return source_; }
  // In running order.
  const std::vector<Node*>& steps() const { return steps_; }

 private:
  std::optional<Tensor> Compute(const Value* value) {
    if (const Constant constant = RealConstant(value)) {
      return constant.count() == 1 ? std::optional(constant.Load().Reshaped({})) : std::nullopt;
    }
    if (const std::optional<Dequantized> x = Dequantized::Of(value)) return RealNumbers(*x);
    Node* node = value->producer;
    if (node == nullptr || !node->op->elementwise || node->outputs.size() != 1 ||
        value->type.element != DataType::kF32 || ++visited_ > Chain::kMostSteps) {
      return std::nullopt;
    }

    // Prefer to evaluate the node as a chain, whose reference kernel avoids libm and so is the same
    // on every platform.
    const std::optional<Chain> chain = Chain::Of(*node);
    NodeSpec spec{.op = chain ? FindOp(op::kElementwiseChain) : node->op,
                  .params = chain ? Params(*chain) : node->params};
    const KernelDef* kernel = ReferenceKernel(spec.op->id);
    Graph scratch;
    std::vector<Tensor> inputs;
    for (const Value* input : node->inputs) {
      const std::optional<Tensor> values =
          input ? ValuesOf(input) : Tensor::Scalar(DataType::kF32, 0);
      if (!values) return std::nullopt;
      inputs.push_back(*values);
      spec.inputs.push_back(input || chain ? scratch.AddConstant(*values) : nullptr);
    }
    if (auto values = chain ? std::nullopt : EvaluatePortably(*node, inputs)) {
      steps_.push_back(node);
      return values;
    }
    const absl::StatusOr<Node*> step = scratch.AddNode(std::move(spec));
    if (!step.ok() || kernel == nullptr) return std::nullopt;
    const auto outputs = Evaluate(*kernel, Problem::Of(**step), inputs);
    steps_.push_back(node);
    return outputs.ok() ? std::optional(outputs->front()) : std::nullopt;
  }

  std::optional<Tensor> RealNumbers(const Dequantized& x) {
    if (source_ != nullptr && source_ != x.stored) return std::nullopt;
    source_ = x.stored;
    const DataType type = source_->type.element;
    Tensor reals = Tensor::Allocate(DataType::kF32, {TableSize(type)});
    for (int64_t i = 0; i < TableSize(type); ++i) {
      reals.mutable_data<float>()[i] =
          static_cast<float>(StoredNumber(type, i) - x.zero_point) * x.scale;
    }
    return reals;
  }

  Value* source_ = nullptr;
  std::vector<Node*> steps_;
  size_t visited_ = 0;
  HashMap<const Value*, Tensor> known_;
};

}  // namespace

// Quantize(f(Dequantize(q))) = Lookup(q)
void FuseLookup(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  if (!y) return;
  Tabulator tabulator;
  const std::optional<Tensor> reals = tabulator.ValuesOf(y->source);
  Value* source = tabulator.source();
  if (!reals || source == nullptr) return;
  std::vector<Node*> steps = tabulator.steps();
  // A one-element constant of higher rank would add axes to the result, which a Lookup cannot.
  if (!steps.empty() && (source->rank() < 0 || source->rank() != node.output()->rank())) return;

  steps.insert(steps.end(), y->clamps.rbegin(), y->clamps.rend());
  const int64_t mask = reals->count() - 1;
  const auto entry = [&](int32_t stored) {
    return y->saturation.Apply(reals->data<float>()[stored & mask] / y->scale);
  };
  std::string function((steps.empty() ? node : *steps.front()).op->name());
  if (!steps.empty() && steps.front()->Is(op::kElementwiseChain)) {
    function = std::string(steps.front()->params.Get<Chain>().steps.front().name());
  }
  // The table pays even if other nodes read an intermediate value. The float nodes then stay for
  // them.
  const auto is_inside = [&](const Node* reader) {
    return reader == &node || std::ranges::count(steps, reader) > 0;
  };
  const auto is_private = [&](const Node* step) {
    return step->output()->output_uses == 0 &&
           std::ranges::all_of(step->output()->readers, is_inside);
  };
  if (!std::ranges::all_of(steps, is_private)) steps.clear();
  ReplaceByTable(source, y->saturation.type, entry, steps, std::move(function), patch);
}

// Lookup(Lookup(q)) = Lookup(q), and likewise a sum or product of q and tables of q, as in
// x * sigmoid(x). Every rounding is kept.
void ComposeLookups(Node& node, Patch& patch) {
  const bool is_lookup = node.Is(op::kLookup);
  if (!is_lookup && !node.Is(op::kQuantizedAdd) && !node.Is(op::kQuantizedMul)) return;
  Value* source = nullptr;
  std::vector<Node*> consumed;
  for (Value* input : node.inputs) {
    Node* lookup = ProducedBy(input, op::kLookup);
    Value* origin = lookup != nullptr ? lookup->input(0) : input;
    if ((is_lookup && lookup == nullptr) || (source != nullptr && source != origin)) return;
    source = origin;
    if (lookup != nullptr && OnlyReader(input)) consumed.push_back(lookup);
  }
  const DataType type = node.output()->type.element;
  if (!kQuantizedTypes.Contains(type)) return;

  const QuantizedPair pair = is_lookup ? QuantizedPair() : node.params.Get<QuantizedPair>();
  const auto entry = [&](int32_t stored) {
    const auto operand = [&](int i) {
      return node.input(i) == source ? stored : LookUp(*node.input(i)->producer, stored);
    };
    if (is_lookup) return LookUp(node, operand(0));
    return node.Is(op::kQuantizedAdd) ? pair.Add(operand(0), operand(1))
                                      : pair.Multiply(operand(0), operand(1));
  };
  const Node& first = consumed.empty() ? node : *consumed.front();

  ReplaceByTable(source, type, entry, consumed,
                 first.Is(op::kLookup) ? first.params.Get<LookupParams>().function
                                       : std::string(node.op->float_form.name()),
                 patch);
}

// Lookup(op(...)) = op(..., a narrower range), if the table only clamps
void FuseClampingLookup(Node& node, Patch& patch) {
  if (!node.Is(op::kLookup) || !OnlyReader(node.input(0))) return;
  Node* producer = node.input(0)->producer;
  const DataType type = node.input(0)->type.element;
  if (producer == nullptr || !producer->op->float_form || type != node.output()->type.element) {
    return;
  }
  const Saturation before = FinalSaturation(producer->params);
  const Saturation after{type, before.zero_point, LookUp(node, before.min),
                         LookUp(node, before.max)};
  if (after.min > after.max || after.min < before.min || after.max > before.max) return;
  for (int32_t stored = before.min; stored <= before.max; ++stored) {
    if (LookUp(node, stored) != std::clamp(stored, after.min, after.max)) return;
  }
  patch.Consume(producer);
  patch.Replace(
      patch.Rebuild(*producer, producer->inputs, WithFinalSaturation(producer->params, after)));
}

}  // namespace strop
