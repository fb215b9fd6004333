// QDQ fusion for convolutions and GEMMs.
#include <algorithm>
#include <limits>

#include "absl/strings/match.h"

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "optimizer/passes/quantized/accumulator_bound.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/passes/quantized/rules.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/split_k.h"

namespace strop {
namespace {

// A float convolution or GEMM, and the Add nodes of a bias and a residual that follow it.
struct QdqGemmPattern {
  Node* layer = nullptr;
  std::vector<Node*> sums;
  const Value* added_bias = nullptr;
  std::optional<Dequantized> residual;

  // Extends the pattern by `sum`, an Add of `value`, if its other input is a bias or a residual and
  // the pattern has none yet.
  bool Extend(Node* sum, const Value* value) {
    const Value* other = sum->input(sum->input(0) == value ? 1 : 0);
    const Constant constant = RealConstant(other);
    if (constant && added_bias == nullptr && LiesAlongChannels(constant.dims())) {
      added_bias = other;
    } else if (!constant && Dequantized::Of(other) && !residual &&
               ProvablySameShape(other, value)) {
      residual = Dequantized::Of(other);
    } else {
      return false;
    }
    sums.push_back(sum);
    return true;
  }

  bool LiesAlongChannels(const Dims& dims) const {
    const int64_t missing_axes = layer->output()->rank() - std::ssize(dims);
    const int64_t axis = ChannelAxes::Of(*layer).output - missing_axes;
    return missing_axes >= 0 && ElementCount(dims) == (axis < 0 ? 1 : dims[axis]);
  }
};

bool IsRankedConvOrGemm(const Node* node) {
  return node != nullptr && node->op->has_epilogue() && node->output()->rank() >= 0 &&
         IsFloat(node->input(kWeightsInput)->type.element);
}

// The pattern that ends in `value`, with at most `most_sums` sums.
std::optional<QdqGemmPattern> PatternEndingIn(const Value* value, int most_sums = 2) {
  if (IsRankedConvOrGemm(value->producer)) return QdqGemmPattern{value->producer};
  Node* sum = ProducedBy(value, op::kAdd);
  if (sum == nullptr || most_sums == 0) return std::nullopt;
  for (const Value* side : sum->inputs) {
    std::optional<QdqGemmPattern> pattern = PatternEndingIn(side, most_sums - 1);
    if (pattern && pattern->Extend(sum, side)) return pattern;
  }
  return std::nullopt;
}

// Whether a QuantizeLinear follows that can be fused into the layer, now or once QDQ propagation
// has moved it.
bool WillBeRequantized(Node& layer) {
  constexpr int kFarthestQuantize = 8;
  QdqGemmPattern pattern{&layer};
  bool only_sums = true;
  const Value* value = layer.output();
  for (int distance = 0; distance < kFarthestQuantize; ++distance) {
    Node* reader = OnlyReader(value);
    if (reader == nullptr) return false;
    if (Quantizing::Of(*reader)) return true;
    if (reader->Is(op::kAdd)) {
      if (!only_sums || !pattern.Extend(reader, value)) return false;
    } else if (AsClamp(*reader) || IsBetterAfterQuantizing(*reader)) {
      only_sums = false;
    } else {
      return false;
    }
    value = reader->output();
  }
  return false;
}

bool CanSplit(const Node& layer) {
  return !IsConvolution(*layer.op) && CanSplitK(*layer.input(0), *layer.input(kWeightsInput));
}

// Whether the layer is an 8-bit GEMM that could overflow int32. It is then split along K, and
// cannot fuse the nodes after it.
bool WillBeSplit(const Node& layer) {
  if (!CanSplit(layer)) return false;
  const std::optional<Dequantized> x = Dequantized::Of(layer.input(0));
  const std::optional<DequantizedChannels> weights =
      DequantizedChannels::Of(layer.input(kWeightsInput), ChannelAxes::Of(layer).weights);
  return x && weights && kByteTypes.Contains(x->stored->type.element) &&
         kByteTypes.Contains(weights->stored->type.element) &&
         LargestSum(layer, *x, *weights) > std::numeric_limits<int32_t>::max();
}

class IntegerGemmWriter {
 public:
  // Declines the patch if the layer has no integer form.
  static std::optional<IntegerGemmWriter> For(QdqGemmPattern pattern, Patch& patch) {
    const Node& layer = *pattern.layer;
    const std::optional<Dequantized> x = Dequantized::Of(layer.input(0));
    const std::optional<DequantizedChannels> weights =
        DequantizedChannels::Of(layer.input(kWeightsInput), ChannelAxes::Of(layer).weights);
    if (!x) {
      patch.Decline("its input is not quantized with one scale");
    } else if (!weights || !kByteTypes.Contains(weights->stored->type.element)) {
      patch.Decline("its weights are not bytes with one scale, or one per output channel");
    } else if (layer.params.Get<Activation>() || layer.input(kResidualInput) != nullptr) {
      patch.Decline("float operators are already fused into it");
    } else {
      return IntegerGemmWriter(std::move(pattern), *x, *weights, patch);
    }
    return std::nullopt;
  }

  void WriteRequantized(const Quantizing& y) {
    if (RoomForBias() < 0) return patch_.Decline("its sums might not fit in 32 bits");
    Requantization requantization{.output = y.saturation};
    for (const float scale : AccumulatorScales()) {
      requantization.multipliers.push_back(scale / y.scale);
    }
    if (const std::optional<Dequantized>& residual = pattern_.residual) {
      requantization.has_sum = true;
      requantization.sum = {{y.saturation.zero_point, residual->zero_point},
                            {1, residual->scale / y.scale},
                            y.saturation};
      requantization.rounds_before_sum = false;
    }
    // Rounding the bias may cost a quarter of an output step, so a result moves by at most one.
    const std::optional<std::vector<double>> bias = BiasInSteps(y.scale / 4);
    if (!bias) {
      return patch_.Decline("its bias is not a constant per channel that fits its accumulator");
    }
    patch_.Replace(AddIntegerGemm(requantization, *bias));
  }

  void WriteDequantized() {
    const bool splits = RoomForBias() < 0;
    if (WideInput() || (splits && !CanSplit(layer_))) {
      return patch_.Decline("its sums might not fit in 32 bits");
    }
    const std::vector<float> scales = AccumulatorScales();
    Dims dims(output_axis_ < 0 ? 0 : layer_.output()->rank() - output_axis_, 1);
    if (scales.size() > 1) dims.front() = channels_;
    Value* steps = patch_.AddConstant(Tensor::Of(dims, scales));
    const auto bias = splits ? std::nullopt : BiasInSteps(/*largest_error=*/0);
    const Requantization bare{.output = Saturation::Of(DataType::kI32)};
    Value* real =
        splits ? AddSplitKMatMul(patch_, StoredOperands(), steps)
               : patch_.Add(op::kDequantizeLinear,
                            {AddIntegerGemm(bare, bias.value_or(std::vector<double>())), steps});
    if (bias || layer_.input(kBiasInput) == nullptr) return patch_.Replace(real);

    Value* shift = layer_.input(kBiasInput);
    if (!layer_.Is(op::kGemm)) {
      if (!dims.empty()) dims.front() = -1;
      shift = patch_.Add(op::kReshape, {shift, patch_.Ints(dims)});
    } else if (const float beta = layer_.params.Get<GemmParams>().beta; beta != 1) {
      shift = patch_.Add(op::kMul, {shift, patch_.Scalar(DataType::kF32, beta)});
    }
    patch_.Replace(patch_.Add(op::kAdd, {real, shift}));
  }

 private:
  IntegerGemmWriter(QdqGemmPattern pattern, const Dequantized& x, DequantizedChannels weights,
                    Patch& patch)
      : pattern_(std::move(pattern)),
        layer_(*pattern_.layer),
        x_(x),
        weights_(std::move(weights)),
        patch_(patch),
        output_axis_(ChannelAxes::Of(layer_).output),
        largest_sum_(WideInput() ? 0 : LargestSum(layer_, x_, weights_)) {
    const Dim channels = output_axis_ < 0 ? 1 : (*layer_.output()->type.shape)[output_axis_];
    channels_are_fixed_ = channels.is_constant();
    channels_ = channels_are_fixed_ ? channels.value() : std::ssize(weights_.scales);
  }

  bool WideInput() const { return SizeOf(x_.stored->type.element) > 1; }

  // Repeats per-channel numbers to one for each output channel, since the groups of a transposed
  // convolution share theirs. A single number stays single.
  std::vector<double> PerOutputChannel(const std::vector<double>& numbers) const {
    std::vector<double> result = numbers;
    for (int64_t i = std::ssize(numbers); numbers.size() > 1 && i < channels_; ++i) {
      result.push_back(numbers[i % numbers.size()]);
    }
    return result;
  }

  // The real value of one unit of the accumulator: input scale times weight scale.
  std::vector<float> AccumulatorScales() const {
    const float alpha = layer_.Is(op::kGemm) ? layer_.params.Get<GemmParams>().alpha : 1;
    std::vector<float> scales;
    for (const double scale : PerOutputChannel(weights_.scales)) {
      scales.push_back(x_.scale * static_cast<float>(scale) * alpha);
    }
    return scales;
  }

  // The layer's own bias plus the added one, in units of the accumulator. Nothing if that costs
  // more than `largest_error`, in real units.
  std::optional<std::vector<double>> BiasInSteps(double largest_error) {
    std::vector<double> bias(channels_);
    const int64_t own_rank = layer_.Is(op::kGemm) ? 2 : 1;
    const double beta = layer_.Is(op::kGemm) ? layer_.params.Get<GemmParams>().beta : 1;
    const bool fits =
        AddBias(layer_.input(kBiasInput), own_rank, own_rank - 1, beta, largest_error, bias) &&
        AddBias(pattern_.added_bias, layer_.output()->rank(), output_axis_, 1, largest_error, bias);
    if (!fits) return std::nullopt;
    // Clamp the bias so that the accumulator cannot overflow. Exporters saturate the bias of a
    // channel whose weights are nearly 0, and its units are so small that clamping does not show.
    const std::vector<float> units = AccumulatorScales();
    const double room = RoomForBias();
    for (size_t i = 0; i < bias.size(); ++i) {
      const double kept = std::clamp(bias[i], -room, room);
      if (!(std::abs((bias[i] - kept) * units[i % units.size()]) <= largest_error)) {
        return std::nullopt;
      }
      bias[i] = kept;
    }
    return bias;
  }

  // The largest bias that cannot overflow the accumulator. Negative if the sum alone may overflow.
  double RoomForBias() const {
    return WideInput() ? 0x1p53 : std::numeric_limits<int32_t>::max() - largest_sum_;
  }

  // Adds `factor` times `value` to `bias`, in units of the accumulator. Fails unless `value` is a
  // constant that, broadcast to `rank` axes, varies only along `axis`.
  bool AddBias(const Value* value, int64_t rank, int64_t axis, double factor, double largest_error,
               std::vector<double>& bias) {
    if (value == nullptr) return true;
    const Constant real = RealConstant(value);
    if (!real || !channels_are_fixed_) return false;
    const auto per_channel = [&](const Constant& constant) {
      return PerChannel(patch_.AddConstant(constant), rank, axis, channels_);
    };
    const std::optional<std::vector<double>> reals = per_channel(real);
    if (!reals) return false;
    // If the bias is already quantized to those units, use its integers: float32 would round them.
    const auto stored = DequantizedChannels::Of(value, axis - (rank - value->rank()));
    const auto steps = stored && stored->zero_points == std::vector<double>{0}
                           ? per_channel(stored->stored->constant)
                           : std::nullopt;
    const std::vector<float> units = AccumulatorScales();
    constexpr double kSameScale = 1e-6;
    for (int64_t i = 0; i < channels_; ++i) {
      const double unit = units[i % units.size()];
      const double wanted = factor * (*reals)[i];
      if (steps && std::abs(factor * stored->scales[i % stored->scales.size()] - unit) <=
                       kSameScale * std::abs(unit)) {
        bias[i] += (*steps)[i];
      } else if (wanted != 0) {
        const double rounded = std::nearbyint(wanted / unit);
        if (!(std::abs(rounded * unit - wanted) <= largest_error)) return false;
        bias[i] += rounded;
      }
    }
    return true;
  }

  Value* AddIntegerGemm(const Requantization& requantization, const std::vector<double>& bias) {
    const MatMulOperands operands = StoredOperands();
    const std::vector<Value*> inputs = {
        operands.a,
        operands.b,
        Integers(WideInput() ? DataType::kI64 : DataType::kI32, bias),
        pattern_.residual ? pattern_.residual->stored : nullptr,
        operands.a_zero,
        operands.b_zero};
    if (const ConvParams* conv = layer_.As(op::kConv))
      return patch_.Add(op::kQuantizedConv, inputs, {conv->geometry, requantization});
    if (const ConvTransposeParams* conv = layer_.As(op::kConvTranspose)) {
      return patch_.Add(op::kQuantizedConvTranspose, inputs,
                        {conv->geometry, conv->output, requantization});
    }
    return patch_.Add(op::kQuantizedMatMul, inputs, requantization);
  }

  MatMulOperands StoredOperands() {
    const GemmParams* gemm = layer_.As(op::kGemm);
    const auto flipped = [&](bool GemmParams::*flag, Value* matrix) {
      return gemm != nullptr && gemm->*flag ? patch_.Transpose(matrix, {1, 0}) : matrix;
    };
    return {flipped(&GemmParams::trans_a, x_.stored),
            flipped(&GemmParams::trans_b, weights_.stored),
            Integers(x_.stored->type.element, {static_cast<double>(x_.zero_point)}),
            Integers(weights_.stored->type.element, PerOutputChannel(weights_.zero_points))};
  }

  // A constant vector, or null if all values are zero.
  Value* Integers(DataType type, const std::vector<double>& values) {
    if (std::ranges::count(values, 0) == std::ssize(values)) return nullptr;
    Tensor tensor = Tensor::Allocate(type, {std::ssize(values)});
    for (int64_t i = 0; i < tensor.count(); ++i) {
      StoreElement(type, tensor.mutable_data(), i, values[i]);
    }
    return patch_.AddConstant(tensor);
  }

  QdqGemmPattern pattern_;
  const Node& layer_;
  Dequantized x_;
  DequantizedChannels weights_;
  Patch& patch_;
  int64_t output_axis_;
  double largest_sum_;
  bool channels_are_fixed_ = false;
  int64_t channels_ = 1;
};

// Quantize(clamp(layer(Dequantize(x), Dequantize(w)) + bias + Dequantize(residual)))
void FuseIntegerConvOrGemm(Node& node, Patch& patch) {
  const std::optional<Quantizing> y = Quantizing::Of(node);
  const std::optional<QdqGemmPattern> pattern = y ? PatternEndingIn(y->source) : std::nullopt;
  auto writer = pattern ? IntegerGemmWriter::For(*pattern, patch) : std::nullopt;
  if (!writer) return;
  patch.Consume(pattern->layer);
  for (Node* sum : pattern->sums) patch.Consume(sum);
  for (Node* clamp : y->clamps) patch.Consume(clamp);
  writer->WriteRequantized(*y);
}

// layer(Dequantize(x), Dequantize(w)) = Dequantize(integer layer), where the result stays float
void FuseIntegerAccumulators(Node& node, Patch& patch) {
  if (!IsRankedConvOrGemm(&node) || !Dequantized::Of(node.input(0))) return;
  if (WillBeRequantized(node) && !WillBeSplit(node)) return;
  if (auto writer = IntegerGemmWriter::For({&node}, patch)) writer->WriteDequantized();
}

}  // namespace

Pass FuseQuantizedPass() {
  return {"fuse-quantized",
          "patterns turned into integer operators",
          {FuseIntegerConvOrGemm, FuseIntegerAccumulators, FuseLookup, FuseIntegerArithmetic,
           FuseIntegerAverage, FuseIntegerSoftmax, ComposeLookups, FuseClampingLookup,
           FuseIntegerResidual, FuseIntegerPadding}};
}

}  // namespace strop
