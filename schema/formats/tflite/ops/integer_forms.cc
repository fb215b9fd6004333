#include "schema/formats/tflite/ops/integer_forms.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "schema/ops/math/elementwise.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/registry.h"
#include "schema/ops/transpose.h"

namespace strop::tflite {
namespace {

// A tensor of bytes with one scale and zero point.
struct ByteScaling {
  float scale;
  int32_t zero_point;

  static std::optional<ByteScaling> Of(const std::optional<Scaling>& scaling, DataType type) {
    if (!scaling || !scaling->dims.empty() || !kByteTypes.Contains(type)) return std::nullopt;
    return ByteScaling{scaling->scales.front(), static_cast<int32_t>(scaling->zero_points.front())};
  }
  friend bool operator==(const ByteScaling&, const ByteScaling&) = default;
};

// The operator's output, with the range that its activation leaves.
struct IntegerOutput {
  float scale;
  Saturation saturation;

  static std::optional<IntegerOutput> Of(const Operator& op, wire::Activation activation) {
    if (!op.anticipates_passes() || op.output_count() != 1) return std::nullopt;
    const std::optional<ByteScaling> y = ByteScaling::Of(op.output_scaling(), op.output_type());
    if (!y) return std::nullopt;
    const Saturation whole = Saturation::Of(op.output_type(), y->zero_point);
    const auto clamped = [&](float low, float high) {
      return IntegerOutput{y->scale,
                           {whole.type, whole.zero_point, whole.Apply(low / y->scale),
                            whole.Apply(high / y->scale)}};
    };
    constexpr float kUnbounded = std::numeric_limits<float>::infinity();
    switch (activation) {
      case wire::Activation::None:
        return clamped(-kUnbounded, kUnbounded);
      case wire::Activation::Relu:
        return clamped(0, kUnbounded);
      case wire::Activation::ClampToUnit:
        return clamped(-1, 1);
      case wire::Activation::Relu6:
        return clamped(0, 6);
      default:
        return std::nullopt;
    }
  }
};

template <typename T>
void KeepOneIfAllEqual(std::vector<T>& numbers) {
  if (std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end()) numbers.resize(1);
}

// How far a stored number can lie from its zero point.
double LargestDistance(DataType type, int64_t lowest_zero_point, int64_t highest_zero_point) {
  const Saturation range = Saturation::Of(type);
  return static_cast<double>(
      std::max(highest_zero_point - range.min, range.max - lowest_zero_point));
}

// Null if all are zero.
Value* ZeroPointList(Operator& op, DataType type, DimSpan points) {
  if (std::ranges::count(points, 0) == std::ssize(points)) return nullptr;
  Tensor list = Tensor::Allocate(type, {std::ssize(points)});
  for (int64_t i = 0; i < std::ssize(points); ++i) {
    StoreElement(type, list.mutable_data(), i, points[i]);
  }
  return op.AddConstant(list);
}

// The largest magnitude. Nothing unless the bias is an int32 constant for each channel.
std::optional<int64_t> LargestBias(const Value* bias, int64_t channels) {
  if (bias == nullptr) return 0;
  if (!bias->constant || bias->type.element != DataType::kI32 ||
      bias->constant.dims() != Dims{channels}) {
    return std::nullopt;
  }
  const Tensor numbers = bias->constant.Load();
  const auto [least, most] = std::ranges::minmax(absl::Span(numbers.data<int32_t>(), channels));
  return std::max<int64_t>(-int64_t{least}, most);
}

// What a convolution and a GEMM share. The inputs lack x and the weights, which are first.
struct IntegerLayer {
  std::vector<Value*> inputs;
  Requantization requantization;

  // The weights' output channels lie along `channel_axis`.
  static std::optional<IntegerLayer> Of(Operator& op, int64_t rank, int64_t channel_axis,
                                        wire::Activation activation) {
    const std::optional<IntegerOutput> y = IntegerOutput::Of(op, activation);
    const std::optional<ByteScaling> x = ByteScaling::Of(op.scaling(0), op.type());
    const Value& weights = *op.input(1);
    if (!y || !x || !weights.constant || !kByteTypes.Contains(op.type(1)) ||
        weights.rank() != rank || weights.constant.count() == 0) {
      return std::nullopt;
    }
    std::optional<Scaling> w = op.scaling(1);
    if (!w || (!w->dims.empty() && std::ssize(w->dims) != rank - channel_axis)) return std::nullopt;
    KeepOneIfAllEqual(w->scales);
    KeepOneIfAllEqual(w->zero_points);

    // Fusion looks at the weights themselves where the types leave the accumulator too little room.
    const int64_t channels = weights.constant.dims()[channel_axis];
    const int64_t terms = weights.constant.count() / channels;
    const std::optional<int64_t> bias = LargestBias(op.input(2), channels);
    const auto [lowest, highest] = std::ranges::minmax(w->zero_points);
    const double largest_sum = static_cast<double>(terms) *
                               LargestDistance(op.type(), x->zero_point, x->zero_point) *
                               LargestDistance(op.type(1), lowest, highest);
    if (!bias || largest_sum + static_cast<double>(*bias) > std::numeric_limits<int32_t>::max()) {
      return std::nullopt;
    }
    for (float& scale : w->scales) scale = x->scale * scale / y->scale;
    return IntegerLayer{{nullptr, nullptr, *bias != 0 ? op.input(2) : nullptr, nullptr,
                         ZeroPointList(op, op.type(), {x->zero_point}),
                         ZeroPointList(op, op.type(1), w->zero_points)},
                        {.multipliers = std::move(w->scales), .output = y->saturation}};
  }
};

// Null if the node is invalid, which leaves the operator's status as it is.
Value* AddIfValid(Operator& op, OpId id, std::vector<Value*> inputs, Params params) {
  if (!op.status().ok()) return nullptr;
  const absl::StatusOr<Node*> node = op.graph().AddNode({.op = FindOp(id),
                                                         .inputs = std::move(inputs),
                                                         .params = std::move(params),
                                                         .name = op.name()});
  return node.ok() ? (*node)->output() : nullptr;
}

// The integer node that makes a value, and the Transpose after it, if there is one.
struct IntegerSource {
  const Node* node;
  const Node* transpose;

  static std::optional<IntegerSource> Of(const Value& value) {
    const Node* node = value.producer;
    const Node* transpose = node != nullptr && node->Is(op::kTranspose) ? node : nullptr;
    if (transpose != nullptr) node = transpose->input(0)->producer;
    if (node == nullptr || !node->op->float_form || value.rank() < 0) return std::nullopt;
    return IntegerSource{node, transpose};
  }
  Dims permutation() const {
    const int64_t rank = node->output()->rank();
    return transpose ? transpose->params.Get<TransposeParams>().Permutation(rank) : AllAxes(rank);
  }
};

}  // namespace

Value* IntegerConv(Operator& op, const ConvGeometry& geometry, DimSpan weight_order,
                   wire::Activation activation) {
  const int64_t rank = std::ssize(weight_order);
  if (op.input()->rank() != rank) return nullptr;
  std::optional<IntegerLayer> layer = IntegerLayer::Of(op, rank, weight_order[0], activation);
  if (!layer) return nullptr;
  layer->inputs[0] = op.ChannelsFirst(op.input(), rank);
  layer->inputs[1] = op.ReorderWeights(op.input(1), weight_order);
  Value* y = AddIfValid(op, op::kQuantizedConv, std::move(layer->inputs),
                        Params(QuantizedConvParams{geometry, std::move(layer->requantization)}));
  return y != nullptr ? op.ChannelsLast(y, rank) : nullptr;
}

Value* IntegerDense(Operator& op, wire::Activation activation) {
  if (op.input()->rank() < 2) return nullptr;
  std::optional<IntegerLayer> layer = IntegerLayer::Of(op, 2, 0, activation);
  if (!layer) return nullptr;
  layer->inputs[0] = op.input();
  layer->inputs[1] = op.Transpose(op.input(1), {1, 0});
  return AddIfValid(op, op::kQuantizedMatMul, std::move(layer->inputs),
                    Params(layer->requantization));
}

Value* IntegerArithmetic(Operator& op, OpId real, wire::Activation activation) {
  const std::optional<IntegerOutput> y = IntegerOutput::Of(op, activation);
  const std::optional<ByteScaling> a = ByteScaling::Of(op.scaling(0), op.type(0));
  const std::optional<ByteScaling> b = ByteScaling::Of(op.scaling(1), op.type(1));
  const std::optional<IntegerSource> first = IntegerSource::Of(*op.input(0));
  const std::optional<IntegerSource> second = IntegerSource::Of(*op.input(1));
  // Fusion makes a table, which rounds otherwise, of a function of one tensor and a scalar. So the
  // operands must be two that no pass can find to be the same, or to be one constant number.
  const auto is_scalar = [](const Value* x) { return x->dims() && ElementCount(*x->dims()) == 1; };
  if (!y || !a || !b || !first || !second || a == b || first->node == second->node ||
      std::ranges::any_of(op.inputs(), is_scalar)) {
    return nullptr;
  }
  QuantizedPair pair{
      {a->zero_point, b->zero_point}, {a->scale / y->scale, b->scale / y->scale}, y->saturation};
  if (real == op::kSub) pair.multipliers[1] *= -1;
  if (real == op::kMul) pair.multipliers = {a->scale * b->scale / y->scale, 0};
  const OpId id = real == op::kMul ? op::kQuantizedMul : op::kQuantizedAdd;
  const Dims permutation = first->permutation();
  if (permutation != second->permutation()) return AddIfValid(op, id, op.inputs(), Params(pair));
  Value* result = AddIfValid(op, id, {first->node->output(), second->node->output()}, Params(pair));
  return result != nullptr ? op.Transpose(result, permutation) : nullptr;
}

}  // namespace strop::tflite
