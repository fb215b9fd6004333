// Quantize(clamp(product(Dequantize(x), Dequantize(w)) + bias + Dequantize(residual))) as one
// integer operator.
#include <algorithm>

#include "absl/strings/match.h"

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"

namespace strop {
namespace {

// The float nodes between a product and the activations before a QuantizeLinear.
struct ProductPattern {
  Node* product = nullptr;
  std::vector<Node*> sums;
  const Value* added_bias = nullptr;
  std::optional<Dequantized> residual;
};

bool IsProduct(const Node* node) { return node != nullptr && node->op->has_epilogue(); }

std::optional<ProductPattern> MatchProductPattern(const Value* value) {
  ProductPattern pattern;
  while (Node* sum = ProducedBy(value, "Add")) {
    const Node* left = sum->input(0)->producer;
    const int side = IsProduct(left) || (left != nullptr && left->Is("Add")) ? 0 : 1;
    const Value* other = sum->input(1 - side);
    value = sum->input(side);
    if (RealConstant(other) && pattern.added_bias == nullptr) {
      pattern.added_bias = other;
    } else if (Dequantized::Of(other) && !pattern.residual && ProvablySameShape(other, value)) {
      pattern.residual = Dequantized::Of(other);
    } else {
      return std::nullopt;
    }
    pattern.sums.push_back(sum);
  }
  pattern.product = value->producer;
  return IsProduct(pattern.product) ? std::optional(pattern) : std::nullopt;
}

// The axis of the weights along which their scales may vary, and that of the output.
std::pair<int64_t, int64_t> ChannelAxes(const Node& product) {
  if (product.Is("Conv")) return {0, 1};
  if (product.Is("ConvTranspose")) return {1, 1};
  if (product.Is("Gemm")) return {product.attrs.Flag("transB") ? 0 : 1, 1};
  const int64_t rank = product.input(kWeightsInput)->rank();
  return {rank > 1 ? rank - 1 : -1, rank > 1 ? product.output()->rank() - 1 : -1};
}

class IntegerProductWriter {
 public:
  IntegerProductWriter(const ProductPattern& pattern, const Dequantized& x,
                       DequantizedChannels weights, Patch& patch)
      : pattern_(pattern),
        product_(*pattern.product),
        x_(x),
        weights_(std::move(weights)),
        patch_(patch) {}

  void Write(const Quantizing& y) {
    const int64_t output_axis = ChannelAxes(product_).second;
    const Dim channels = output_axis < 0 ? 1 : (*product_.output()->type.shape)[output_axis];
    if (!channels.is_constant()) return patch_.Decline("its number of channels is not fixed");
    channels_ = channels.value();
    Requantization requantization{.output = y.saturation};
    for (int64_t i = 0; i < (weights_.scales.size() > 1 ? channels_ : 1); ++i) {
      requantization.multipliers.push_back(AccumulatorScale(i) / y.scale);
    }
    if (const std::optional<Dequantized>& residual = pattern_.residual) {
      requantization.sum = {{y.saturation.zero_point, residual->zero_point},
                            {1, residual->scale / y.scale},
                            y.saturation};
      requantization.rounds_before_sum = false;
    }
    std::vector<double> bias(channels_);
    if (!AddBias(product_.input(kBiasInput), 0, product_.Is("Gemm") ? 2 : 1, bias) ||
        !AddBias(pattern_.added_bias, output_axis, product_.output()->rank(), bias)) {
      return patch_.Decline("its bias is not a constant per channel that fits its accumulator");
    }

    Attributes attrs;
    const bool is_window = product_.attrs.Has("group");
    for (const auto& [name, value] : product_.attrs) {
      if (is_window && !absl::StartsWith(name, "activation")) attrs.Set(name, value);
    }
    requantization.StoreIn(attrs, pattern_.residual.has_value());
    const auto flipped = [&](const char* flag, Value* matrix) {
      return product_.Is("Gemm") && product_.attrs.Flag(flag) ? patch_.Transpose(matrix, {1, 0})
                                                              : matrix;
    };
    const size_t zero_point_count = weights_.zero_points.size() > 1 ? channels_ : 1;
    std::vector<double> zero_points(zero_point_count);
    for (size_t i = 0; i < zero_point_count; ++i)
      zero_points[i] = weights_.zero_points[i % weights_.zero_points.size()];
    patch_.Replace(
        patch_.Add(absl::StrCat("Quantized", is_window ? product_.op->name : "MatMul"),
                   {flipped("transA", x_.stored), flipped("transB", weights_.stored),
                    Integers(WideInput() ? DataType::kI64 : DataType::kI32, bias),
                    pattern_.residual ? pattern_.residual->stored : nullptr,
                    Integers(x_.stored->type.element, {static_cast<double>(x_.zero_point)}),
                    Integers(weights_.stored->type.element, zero_points)},
                   std::move(attrs)));
  }

 private:
  bool WideInput() const { return SizeOf(x_.stored->type.element) > 1; }

  // What one step of the accumulator stands for. The groups of a transposed convolution share
  // scales.
  float AccumulatorScale(size_t channel) const {
    const float alpha = product_.Is("Gemm") ? product_.attrs.Float("alpha") : 1;
    return x_.scale * static_cast<float>(weights_.scales[channel % weights_.scales.size()]) * alpha;
  }

  // Adds the bias, in steps of the accumulator. It lies along `axis` of `rank`, or is a vector.
  bool AddBias(const Value* value, int64_t axis, int64_t rank, std::vector<double>& bias) {
    if (value == nullptr) return true;
    const Constant real = RealConstant(value);
    if (!real) return false;
    const auto per_channel = [&](const Constant& constant) {
      return PerChannel(patch_.AddConstant(constant), rank,
                        value == pattern_.added_bias ? axis : rank - 1, channels_);
    };
    const std::optional<std::vector<double>> reals = per_channel(real);
    if (!reals) return false;
    // A bias that is stored in those steps already has more digits than its float form.
    const auto stored = DequantizedChannels::Of(value, value->rank() - 1);
    const auto steps = stored && stored->zero_points == std::vector<double>{0}
                           ? per_channel(stored->stored->constant)
                           : std::nullopt;
    const double beta =
        product_.Is("Gemm") && value != pattern_.added_bias ? product_.attrs.Float("beta") : 1;
    constexpr double kSameScale = 1e-6;
    for (int64_t i = 0; i < channels_; ++i) {
      const double unit = AccumulatorScale(i);
      if (steps && std::abs(beta * stored->scales[i % stored->scales.size()] - unit) <=
                       kSameScale * std::abs(unit)) {
        bias[i] += (*steps)[i];
      } else if ((*reals)[i] != 0) {
        bias[i] += std::nearbyint(beta * (*reals)[i] / unit);
      }
      if (!(std::abs(bias[i]) <= (WideInput() ? 0x1p53 : std::numeric_limits<int32_t>::max())))
        return false;
    }
    return true;
  }

  // Null for all zeros.
  Value* Integers(DataType type, const std::vector<double>& values) {
    if (std::ranges::count(values, 0) == std::ssize(values)) return nullptr;
    Tensor tensor = Tensor::Allocate(type, {std::ssize(values)});
    for (int64_t i = 0; i < tensor.count(); ++i)
      StoreElement(type, tensor.mutable_data(), i, values[i]);
    return patch_.AddConstant(tensor);
  }

  const ProductPattern& pattern_;
  const Node& product_;
  const Dequantized& x_;
  DequantizedChannels weights_;
  Patch& patch_;
  int64_t channels_ = 1;
};

bool IsIntegerProduct(const Node* node) {
  return node != nullptr && node->op->FindAttribute("sum_output") != nullptr;
}

}  // namespace

void FuseIntegerProduct(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const std::optional<ProductPattern> pattern = y ? MatchProductPattern(y->source) : std::nullopt;
  if (!pattern || pattern->product->output()->rank() < 0) return;
  Node& product = *pattern->product;
  const std::optional<Dequantized> x = Dequantized::Of(product.input(0));
  if (!x) return patch.Decline("its input is not quantized with one scale");
  const auto weights =
      DequantizedChannels::Of(product.input(kWeightsInput), ChannelAxes(product).first);
  if (!weights || !kByteTypes.Contains(weights->stored->type.element)) {
    return patch.Decline("its weights are not bytes with one scale, or one per output channel");
  }
  if (Activation::From(product.attrs) || product.input(kResidualInput) != nullptr) {
    return patch.Decline("float operators are already fused into it");
  }
  patch.Consume(&product);
  for (Node* sum : pattern->sums) patch.Consume(sum);
  for (Node* clamp : y->clamps) patch.Consume(clamp);
  IntegerProductWriter(*pattern, *x, *weights, patch).Write(*y);
}

// QuantizedAdd(product(...), r) = product(..., residual r), with both roundings kept
void FuseIntegerResidual(Node& node, Patch& patch) {
  if (!node.Is("QuantizedAdd") || node.input(0) == node.input(1) ||
      !ProvablySameShape(node.input(0), node.input(1)))
    return;
  for (const int side : {0, 1}) {
    Node* product = node.input(side)->producer;
    if (!IsIntegerProduct(product) || product->input(kResidualInput) != nullptr ||
        product->output()->readers.size() + product->output()->output_uses > 1) {
      continue;
    }
    Requantization requantization = Requantization::From(product->attrs);
    requantization.sum = QuantizedPair::From(node.attrs);
    if (side == 1) {
      std::ranges::reverse(requantization.sum.zero_points);
      std::ranges::reverse(requantization.sum.multipliers);
    }
    Attributes attrs = product->attrs;
    requantization.StoreIn(attrs, /*has_residual=*/true);
    std::vector<Value*> inputs = product->inputs;
    inputs.resize(std::max<size_t>(inputs.size(), kResidualInput + 1));
    inputs[kResidualInput] = node.input(1 - side);
    patch.Consume(product);
    return patch.Replace(patch.Rebuild(*product, std::move(inputs), std::move(attrs)));
  }
}

Pass FuseQuantizedPass() {
  return {"fuse-quantized",
          "patterns turned into integer operators",
          {FuseIntegerProduct, FuseLookup, FuseIntegerArithmetic, FuseIntegerAverage,
           FuseIntegerSoftmax, FuseIntegerResidual}};
}

}  // namespace strop
