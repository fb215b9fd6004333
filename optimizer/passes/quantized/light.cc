// Integer forms of the light operators: tables, sums, products, averages and softmax.
#include <algorithm>

#include "absl/container/flat_hash_map.h"

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/math/chain.h"
#include "schema/support/portable_math.h"

namespace strop {
namespace {

// The stored number whose bits, read as unsigned, are `index`.
int32_t StoredNumber(DataType type, int64_t index) {
  const Saturation range = Saturation::Of(type);
  return static_cast<int32_t>(index > range.max ? index - TableSize(type) : index);
}

// Works out a value for every number that the one quantized tensor it depends on can hold.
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
    const std::optional<Chain> chain = node != nullptr ? Chain::Of(*node) : std::nullopt;
    if (!chain || ++visited_ > Chain::kMostSteps) return std::nullopt;

    // Through the chain's reference kernel, which uses no function of the C library.
    Graph scratch;
    std::vector<Tensor> inputs;
    NodeSpec spec{.op = "ElementwiseChain", .attrs = chain->ToAttributes()};
    for (const Value* input : node->inputs) {
      const std::optional<Tensor> values =
          input ? ValuesOf(input) : Tensor::Scalar(DataType::kF32, 0);
      if (!values) return std::nullopt;
      spec.inputs.push_back(scratch.AddConstant(inputs.emplace_back(*values)));
    }
    const absl::StatusOr<Node*> step = scratch.AddNode(std::move(spec));
    if (!step.ok()) return std::nullopt;
    const auto outputs =
        Evaluate(*ReferenceKernel("ElementwiseChain"), Problem::Of(**step), inputs);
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
  absl::flat_hash_map<const Value*, Tensor> known_;
};

}  // namespace

// Quantize(f(Dequantize(q))) = Lookup(q), or just q if the table changes nothing
void FuseLookup(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  if (!y) return;
  Tabulator tabulator;
  const std::optional<Tensor> reals = tabulator.ValuesOf(y->source);
  Value* source = tabulator.source();
  if (!reals || source == nullptr ||
      (!tabulator.steps().empty() && source->rank() != node.output()->rank()))
    return;

  Tensor table = Tensor::Allocate(y->saturation.type, reals->dims());
  bool changes = table.type() != source->type.element;
  for (int64_t i = 0; i < table.count(); ++i) {
    const int32_t entry = y->saturation.Apply(reals->data<float>()[i] / y->scale);
    changes |= entry != StoredNumber(source->type.element, i);
    StoreElement<int64_t>(table.type(), table.mutable_data(), i, entry);
  }
  if (!changes) return patch.Replace(source);
  std::vector<Node*> steps = tabulator.steps();
  steps.insert(steps.end(), y->clamps.rbegin(), y->clamps.rend());
  for (Node* step : steps) patch.Consume(step);
  const std::string function((steps.empty() ? node : *steps.front()).op->name);
  patch.Replace(patch.Add("Lookup", {source}, {{"table", table}, {"function", function}}));
}

// Quantize(Dequantize(a) + Dequantize(b)), and the same for - and *
void FuseIntegerArithmetic(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* op = y ? y->source->producer : nullptr;
  if (op == nullptr || !(op->Is("Add") || op->Is("Sub") || op->Is("Mul"))) return;
  const std::optional<Dequantized> a = Dequantized::Of(op->input(0));
  const std::optional<Dequantized> b = Dequantized::Of(op->input(1));
  if (!a || !b)
    return patch.Decline("an operand of its ", op->op->name, " is not quantized with one scale");
  QuantizedPair pair{
      {a->zero_point, b->zero_point}, {a->scale / y->scale, b->scale / y->scale}, y->saturation};
  if (op->Is("Sub")) pair.multipliers[1] *= -1;
  if (op->Is("Mul")) pair.multipliers = {a->scale * b->scale / y->scale, 0};
  y->ConsumeInto(patch);
  patch.Replace(patch.Add(op->Is("Mul") ? "QuantizedMul" : "QuantizedAdd", {a->stored, b->stored},
                          pair.ToAttributes()));
}

// Quantize(average(Dequantize(x)))
void FuseIntegerAverage(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* op = y ? y->source->producer : nullptr;
  if (op == nullptr || !(op->Is("AveragePool") || op->Is("ReduceMean") || op->Is("ReduceSum")))
    return;
  const std::optional<Dequantized> x = Dequantized::Of(op->input(0));
  if (!x) return;
  Attributes attrs = op->attrs;
  QuantizedAverage{x->zero_point, x->scale / y->scale, y->saturation}.StoreIn(attrs);
  y->ConsumeInto(patch);
  patch.Replace(patch.Add(absl::StrCat("Quantized", op->op->name), {x->stored, op->input(1)},
                          std::move(attrs)));
}

// Quantize(Softmax(Dequantize(x) * beta))
void FuseIntegerSoftmax(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* softmax = y ? ProducedBy(y->source, "Softmax") : nullptr;
  if (softmax == nullptr) return;
  Node* scaling = ProducedBy(softmax->input(0), "Mul");
  const std::optional<double> beta = scaling ? ScalarOf(scaling->input(1)) : 1;
  const std::optional<Dequantized> x = Dequantized::Of((scaling ? scaling : softmax)->input(0));
  if (!x || !beta || !(*beta >= 0) || std::isinf(*beta)) return;

  constexpr double kLargestWeight = 0x1p30;
  std::vector<int32_t> weights(TableSize(x->stored->type.element));
  for (size_t distance = 0; distance < weights.size(); ++distance) {
    weights[distance] = static_cast<int32_t>(std::nearbyint(
        kLargestWeight * portable::Exp(-*beta * x->scale * static_cast<double>(distance))));
  }
  Attributes attrs = softmax->attrs;
  attrs.Set("table", Tensor::Of({std::ssize(weights)}, weights));
  attrs.Set("multiplier", 1 / y->scale);
  y->saturation.StoreIn(attrs);
  y->ConsumeInto(patch);
  if (scaling != nullptr) patch.Consume(scaling);
  patch.Replace(patch.Add("QuantizedSoftmax", {x->stored}, std::move(attrs)));
}

}  // namespace strop
