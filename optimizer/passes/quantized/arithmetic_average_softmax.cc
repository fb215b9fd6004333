// QDQ fusion for Add, Sub, Mul, AveragePool, ReduceMean, ReduceSum and Softmax.
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/support/portable_math.h"

namespace strop {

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
