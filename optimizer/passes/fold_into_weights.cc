// Batch norm folding and the like: a per-channel scale and shift after a convolution or GEMM go
// into its weights and bias.
// (w * x + b) * scale + shift = (w * scale) * x + (b * scale + shift)
#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/core/constant_inputs.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop {
namespace {

struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;
  bool is_batch_norm = false;
};

// A convolution or GEMM, and how its weights map to output channels.
struct Weighted {
  Node* node;
  WeightChannels channels;

  int64_t count() const { return channels.groups * channels.channels; }
};

std::optional<Weighted> WeightedProducer(const Value* value) {
  Node* node = value->producer;
  if (node == nullptr || !node->op->has_epilogue() || !IsFloat(value->type.element)) {
    return std::nullopt;
  }
  const std::optional<WeightChannels> channels = node->op->weight_channels(*node);
  if (!channels) return std::nullopt;
  return Weighted{node, *channels};
}

Constant ScaledWeights(const Constant& weights, const WeightChannels& channels,
                       const std::vector<double>& scale) {
  const auto recipe = [channels, factors = std::vector<float>(scale.begin(), scale.end())](
                          absl::Span<const Tensor> sources, Tensor& result) {
    const auto* from = sources[0].data<float>();
    auto* to = result.mutable_data<float>();
    for (int64_t slab = 0; slab < channels.groups * channels.outer; ++slab) {
      const float* group_factors = &factors[slab / channels.outer * channels.channels];
      for (int64_t channel = 0; channel < channels.channels; ++channel) {
        const float factor = group_factors[channel];
        to = std::transform(from, from + channels.inner, to, [=](float w) { return w * factor; });
        from += channels.inner;
      }
    }
  };
  return Constant::Derived(DataType::kF32, weights.dims(), {weights}, recipe, /*sample_factor=*/1);
}

// One for each channel, from one for all or one for each.
Constant ScaledScales(const Constant& scales, const std::vector<double>& factors) {
  const std::vector<double> old = scales.Load().ToDoubles();
  std::vector<float> products(factors.size());
  for (size_t i = 0; i < factors.size(); ++i) {
    products[i] = static_cast<float>(old[i % old.size()] * factors[i]);
  }
  return Tensor::Of({std::ssize(products)}, products);
}

// Whether the weights are a designed filter (a count or an average, say) whose exact sums the scale
// would make inexact. A batch norm rounds anyway, so it may fold if kernels still recognize the
// scaled weights as such a filter.
bool SpoilsExactSums(const Constant& weights, const WeightChannels& channels,
                     const ChannelAffine& affine) {
  const auto rounds = [](double scale) {
    int exponent = 0;
    return scale != 0 && std::abs(std::frexp(scale, &exponent)) != 0.5;
  };
  return std::ranges::any_of(affine.scale, rounds) && AreDesignedFilters(weights) &&
         !(affine.is_batch_norm &&
           AreDesignedFilters(ScaledWeights(weights, channels, affine.scale)));
}

// Whether a matrix is likely to be held in 16 bits, or to be a head that is tied to a table. One
// scale for all channels, as a decoder puts on its logits, is not worth losing either.
bool GrowsWhenScaled(const Weighted& layer, const Constant& weights, const ChannelAffine& affine) {
  constexpr int64_t kFewestChannelsOfHead = 1 << 13;
  constexpr uint32_t kBitsPastF16 = 0x1FFF;
  const auto fits_16_bits = [](double w) {
    return (std::bit_cast<uint32_t>(static_cast<float>(w)) & kBitsPastF16) == 0;
  };
  return (layer.node->Is(op::kMatMul) || layer.node->Is(op::kGemm)) &&
         std::ranges::count(affine.scale, affine.scale.front()) == layer.count() &&
         (layer.count() >= kFewestChannelsOfHead ||
          std::ranges::all_of(weights.Sample(), fits_16_bits));
}

void FoldAffine(const Weighted& layer, ChannelAffine affine, Patch& patch) {
  Node& node = *layer.node;
  // Byte weights stay as they are, and their scales change.
  const bool has_scales = IsDynamicConvOrMatMul(*node.op);
  const int scaled_input = has_scales ? kWeightScaleInput : kWeightsInput;
  Value* weights = node.input(scaled_input);
  const Value* bias = node.input(kBiasInput);
  const bool scales = std::ranges::any_of(affine.scale, [](double s) { return s != 1; });
  if (node.params.Get<Activation>()) return patch.Decline("an activation comes in between");
  if (bias != nullptr && !bias->constant) return patch.Decline("the bias is not a constant");
  if (scales && node.input(kResidualInput)) return patch.Decline("a residual sum comes in between");
  if (scales && !weights->constant) return patch.Decline("the weights are not a constant");
  const DataType type = node.output()->type.element;
  if ((scales && weights->type.element != DataType::kF32) ||
      (bias != nullptr && type != DataType::kF32)) {
    return patch.Decline("only float32 weights are rewritten, and these are ",
                         NameOf(weights->type.element));
  }
  // Layers that share their weights, as ALBERT's do, would each get a copy. A batch norm is worth
  // one, as the activation after it can then be fused.
  constexpr int64_t kFewestWeightsToShare = 1 << 16;
  if (scales && !affine.is_batch_norm && weights->constant.count() >= kFewestWeightsToShare) {
    if (weights->readers.size() > 1) return patch.Decline("other layers share the weights");
    if (GrowsWhenScaled(layer, weights->constant, affine)) {
      return patch.Decline("scaled weights would take more memory");
    }
  }
  if (scales && !has_scales && SpoilsExactSums(weights->constant, layer.channels, affine)) {
    return patch.Decline("the scale would round sums that these weights make exact");
  }

  Tensor new_bias = Tensor::Allocate(type, {layer.count()});
  const Tensor old_bias = bias ? bias->constant.Load() : Tensor::Zeros(type, new_bias.dims());
  for (int64_t i = 0; i < layer.count(); ++i) {
    const double value = old_bias.Read<double>()[i] * affine.scale[i] + affine.shift[i];
    if (scales && !std::isfinite(static_cast<float>(affine.scale[i]) + static_cast<float>(value))) {
      return patch.Decline("channel ", i, " would get an infinite or undefined scale");
    }
    constexpr double kLargestScale = 0x1p64;
    if (std::abs(affine.scale[i]) > kLargestScale) {
      return patch.Decline("the scale of channel ", i, " could make its sums overflow");
    }
    StoreElement(type, new_bias.mutable_data(), i, value);
  }
  std::vector<Value*> inputs = InputsWith(node, kBiasInput, patch.AddConstant(new_bias));
  if (scales) {
    inputs[scaled_input] = patch.AddConstant(
        has_scales ? ScaledScales(weights->constant, affine.scale)
                   : ScaledWeights(weights->constant, layer.channels, affine.scale));
  }
  patch.Consume(&node);
  patch.Replace(patch.Rebuild(node, std::move(inputs), node.params));
}

// BatchNormalization(y) = (y - mean) * gamma / sqrt(variance + epsilon) + beta
void FoldBatchNorm(Node& node, Patch& patch) {
  if (!node.Is(op::kBatchNormalization)) return;
  const std::optional<Weighted> layer = WeightedProducer(node.input(0));
  if (!layer || layer->channels.output_axis != 1) {
    return patch.Decline("it does not directly follow a convolution or matrix product");
  }
  std::vector<std::vector<double>> parameters;
  for (int i = 1; i <= 4; ++i) {
    std::optional<std::vector<double>> values = PerChannel(node.input(i), 1, 0, layer->count());
    if (!values) return patch.Decline("its parameters are not constants");
    parameters.push_back(*std::move(values));
  }
  ChannelAffine affine{parameters[0], parameters[1], /*is_batch_norm=*/true};
  for (int64_t i = 0; i < layer->count(); ++i) {
    affine.scale[i] /= std::sqrt(parameters[3][i] + node.params.Get<ChannelNormParams>().epsilon);
    affine.shift[i] -= parameters[2][i] * affine.scale[i];
  }
  FoldAffine(*layer, std::move(affine), patch);
}

// Folds y + c, y - c, y * c, y / c, c + y, c - y and c * y, for a per-channel constant c.
void FoldChannelArithmetic(Node& node, Patch& patch) {
  const bool subtracts = node.Is(op::kSub);
  const bool divides = node.Is(op::kDiv);
  const bool adds = subtracts || node.Is(op::kAdd);
  if (!adds && !divides && !node.Is(op::kMul)) return;
  const int side = node.input(0)->constant && !divides ? 1 : 0;
  const std::optional<Weighted> layer = WeightedProducer(node.input(side));
  if (!layer) return;
  const std::optional<std::vector<double>> constant = PerChannel(
      node.input(1 - side), node.input(side)->rank(), layer->channels.output_axis, layer->count());
  // A GEMM of two activations, as in attention, has no weights to scale. That is no match, so it is
  // not reported as declined.
  if (!constant || (!adds && !layer->node->input(kWeightsInput)->constant)) return;

  ChannelAffine affine;
  for (const double c : *constant) {
    const double sign = subtracts && side == 1 ? -1 : 1;
    affine.scale.push_back(adds ? sign : divides ? 1 / c : c);
    affine.shift.push_back(!adds ? 0 : subtracts && side == 0 ? -c : c);
  }
  FoldAffine(*layer, std::move(affine), patch);
}

// -y = y * -1
void FoldNegation(Node& node, Patch& patch) {
  const std::optional<Weighted> layer =
      node.Is(op::kNeg) ? WeightedProducer(node.input(0)) : std::nullopt;
  if (!layer) return;
  FoldAffine(*layer,
             {std::vector<double>(layer->count(), -1), std::vector<double>(layer->count(), 0)},
             patch);
}

// Gemm(a, b, c, beta) = Gemm(a, b, c * beta as a vector), which the rules above can work on
void FlattenGemmBias(Node& node, Patch& patch) {
  if (!node.Is(op::kGemm) || node.output()->type.element != DataType::kF32) return;
  if (node.output()->rank() < 0 || node.op->weight_channels(node)) return;
  const Dim columns = node.output()->type.shape->back();
  if (!columns.is_constant() || !node.input(kWeightsInput)->dims()) return;
  const float beta = node.params.Get<GemmParams>().beta;
  std::vector<Value*> inputs = node.inputs;
  if (node.input(kBiasInput) != nullptr) {
    const auto bias = PerChannel(inputs[kBiasInput], 2, 1, columns.value());
    if (!bias) return;
    std::vector<float> scaled;
    for (const double value : *bias)
      scaled.push_back(beta == 0 ? 0 : static_cast<float>(value) * beta);
    inputs[kBiasInput] = patch.AddConstant(Tensor::Of({columns.value()}, scaled));
  }
  Params params = node.params;
  params.Edit<GemmParams>().beta = 1;
  patch.Replace(patch.Rebuild(node, std::move(inputs), std::move(params)));
}

}  // namespace

Pass FoldBatchNormPass() {
  return {"fold-batch-norm", "batch norms folded into weights", {FoldBatchNorm}};
}

Pass FoldScaleAndBiasPass() {
  return {"fold-scale-and-bias",
          "scales and biases folded into weights",
          {FlattenGemmBias, FoldChannelArithmetic, FoldNegation}};
}

}  // namespace strop
