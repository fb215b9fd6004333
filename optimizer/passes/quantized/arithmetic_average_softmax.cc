// QDQ fusion for Add, Sub, Mul, AveragePool, ReduceMean, ReduceSum and Softmax.
#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/ops.h"
#include "schema/support/portable_math.h"

namespace strop {

// Quantize(Dequantize(a) + Dequantize(b)), and the same for - and *
void FuseIntegerArithmetic(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* real = y ? y->source->producer : nullptr;
  if (real == nullptr || !(real->Is(op::kAdd) || real->Is(op::kSub) || real->Is(op::kMul))) return;
  const std::optional<Dequantized> a = Dequantized::Of(real->input(0));
  const std::optional<Dequantized> b = Dequantized::Of(real->input(1));
  if (!a || !b)
    return patch.Decline("an operand of its ", real->op->name(),
                         " is not quantized with one scale");
  QuantizedPair pair{
      {a->zero_point, b->zero_point}, {a->scale / y->scale, b->scale / y->scale}, y->saturation};
  if (real->Is(op::kSub)) pair.multipliers[1] *= -1;
  if (real->Is(op::kMul)) pair.multipliers = {a->scale * b->scale / y->scale, 0};
  y->ConsumeInto(patch);
  patch.Replace(patch.Add(real->Is(op::kMul) ? op::kQuantizedMul : op::kQuantizedAdd,
                          {a->stored, b->stored}, pair));
}

// Quantize(average(Dequantize(x)))
void FuseIntegerAverage(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* real = y ? y->source->producer : nullptr;
  if (real == nullptr ||
      !(real->Is(op::kAveragePool) || real->Is(op::kReduceMean) || real->Is(op::kReduceSum)))
    return;
  const std::optional<Dequantized> x = Dequantized::Of(real->input(0));
  if (!x) return;
  const QuantizedAverage average{x->zero_point, x->scale / y->scale, y->saturation};
  y->ConsumeInto(patch);
  if (const AveragePoolParams* pool = real->As(op::kAveragePool)) {
    return patch.Replace(patch.Add(op::kQuantizedAveragePool, {x->stored}, {*pool, average}));
  }
  patch.Replace(
      patch.Add(real->Is(op::kReduceMean) ? op::kQuantizedReduceMean : op::kQuantizedReduceSum,
                {x->stored, real->input(1)}, {real->params.Get<ReduceParams>(), average}));
}

// Quantize(Softmax(Dequantize(x) * beta))
void FuseIntegerSoftmax(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const Node* softmax = y ? ProducedBy(y->source, op::kSoftmax) : nullptr;
  if (softmax == nullptr) return;
  Node* scaling = ProducedBy(softmax->input(0), op::kMul);
  const std::optional<double> beta = scaling ? ScalarOf(scaling->input(1)) : 1;
  const std::optional<Dequantized> x = Dequantized::Of((scaling ? scaling : softmax)->input(0));
  if (!x || !beta || !(*beta >= 0) || std::isinf(*beta)) return;

  constexpr double kLargestWeight = 0x1p30;
  std::vector<int32_t> weights(TableSize(x->stored->type.element));
  for (size_t distance = 0; distance < weights.size(); ++distance) {
    weights[distance] = static_cast<int32_t>(std::nearbyint(
        kLargestWeight * portable::Exp(-*beta * x->scale * static_cast<double>(distance))));
  }
  const QuantizedSoftmaxParams params{.softmax = softmax->params.Get<SoftmaxParams>(),
                                      .table = Tensor::Of({std::ssize(weights)}, weights),
                                      .multiplier = 1 / y->scale,
                                      .output = y->saturation};
  y->ConsumeInto(patch);
  if (scaling != nullptr) patch.Consume(scaling);
  patch.Replace(patch.Add(op::kQuantizedSoftmax, {x->stored}, params));
}

}  // namespace strop
