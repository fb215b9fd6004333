// Training with weight decay often leaves filters of nothing but zeros, in some layers most of
// them. Such a dead channel holds one number at every pixel, so the layer that reads it can have
// that in its bias instead:
//
//   last([depthwise](first(x))) = the same with fewer channels between them
//
// At least one dead channel stays. Its zeros turn a NaN or an infinity in x into NaN, and so spread
// that just as far as all of them did.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/convolution.h"

namespace strop {
namespace {

// The channels that stay fill whole vectors of any CPU.
constexpr int64_t kChannelMultiple = 16;

// Whether it is a float32 convolution with constant weights and bias.
bool IsFixedConv(const Node* node) {
  if (node == nullptr || !node->Is(op::kConv) || !MakesFloat32(*node)) return false;
  const Value* bias = node->input(kBiasInput);
  return node->input(kWeightsInput)->constant && (bias == nullptr || bias->constant);
}

// The producer, if each of its channels follows from its own filter and bias alone.
Node* PlainConvBehind(const Value* value) {
  Node* node = value->producer;
  const bool is_plain = IsFixedConv(node) && node->input(kResidualInput) == nullptr &&
                        !node->params.Get<Activation>().has_slopes;
  return is_plain ? node : nullptr;
}

int64_t GroupsOf(const Node& conv) { return conv.params.Get<ConvGeometry>().group; }
const Constant& FiltersOf(const Node& conv) { return conv.input(kWeightsInput)->constant; }

// Loading all weights would slow every model's start. Training also lets the weights that read a
// dead channel decay, so a sample of those has some zeros. In a sparse model, which has zeros
// anywhere, the first filter of `first` is neither dead nor free of them.
bool MayHaveDeadChannels(const Node& first, const Node& last) {
  const auto vanishes = [](double w) { return std::abs(w) < std::numeric_limits<float>::min(); };
  if (std::ranges::none_of(FiltersOf(last).Sample(), vanishes)) return false;
  std::vector<double> filter = FiltersOf(first).Sample();
  filter.resize(
      std::min<size_t>(filter.size(), FiltersOf(first).count() / FiltersOf(first).dims()[0]));
  const int64_t zeros = std::ranges::count(filter, 0.0);
  return zeros == std::ssize(filter) || 4 * zeros < std::ssize(filter);
}

bool MayReadPadding(const Node& conv) {
  const WindowParams& window = conv.params.Get<ConvGeometry>().window;
  if (window.pads_to_same_size())
    return ElementCount(DimSpan(FiltersOf(conv).dims()).subspan(2)) > 1;
  return std::ranges::any_of(window.pads, [](int64_t pad) { return pad != 0; });
}

// The slices of the tensor that have these indices along axis 0 or 1.
Tensor KeptSlices(const Tensor& tensor, int axis, const std::vector<int64_t>& kept) {
  Dims dims = tensor.dims();
  const int64_t size = std::exchange(dims[axis], std::ssize(kept));
  const int64_t inner = ElementCount(DimSpan(dims).subspan(axis + 1));
  Tensor result = Tensor::Allocate(DataType::kF32, dims);
  auto* to = result.mutable_data<float>();
  const auto* from = tensor.data<float>();
  for (int64_t outer = 0; outer < (axis == 0 ? 1 : dims[0]); ++outer, from += size * inner) {
    if (inner == 1) {
      for (const int64_t index : kept) *to++ = from[index];
    } else {
      for (const int64_t index : kept) to = std::copy_n(from + index * inner, inner, to);
    }
  }
  return result;
}

struct LoadedConv {
  explicit LoadedConv(const Node& conv)
      : node(conv),
        weights(FiltersOf(conv).Load()),
        bias(conv.input(kBiasInput) != nullptr
                 ? conv.input(kBiasInput)->constant.Load()
                 : Tensor::Zeros(DataType::kF32, {weights.dims()[0]})),
        filter_size(weights.count() / bias.count()) {}

  absl::Span<const float> Filter(int64_t channel) const {
    return {weights.data<float>() + channel * filter_size, static_cast<size_t>(filter_size)};
  }
  bool IsDead(int64_t channel) const {
    return std::ranges::all_of(Filter(channel), [](float w) { return w == 0; });
  }
  // The channel's result where its products are all zero.
  float Resting(int64_t channel) const {
    return static_cast<float>(node.params.Get<Activation>().Apply(bias.data<float>()[channel]));
  }
  Value* WithChannels(Value* input, const std::vector<int64_t>& kept, Patch& patch) const {
    Params params = node.params;
    if (GroupsOf(node) > 1) params.Edit<ConvGeometry>().group = std::ssize(kept);
    return patch.Rebuild(node,
                         {input, patch.AddConstant(KeptSlices(weights, 0, kept)),
                          patch.AddConstant(KeptSlices(bias, 0, kept))},
                         std::move(params))[0];
  }

  const Node& node;
  Tensor weights;
  Tensor bias;
  int64_t filter_size;
};

struct DeadChannel {
  int64_t index;
  // At every pixel.
  float value;
};

// The dead channels to drop. Next to padding, only zero gives the same products at every pixel.
std::vector<DeadChannel> ChannelsToDrop(const LoadedConv& first,
                                        const std::optional<LoadedConv>& depthwise,
                                        bool last_reads_padding) {
  const int64_t channels = first.bias.count();
  std::vector<DeadChannel> dead;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (!first.IsDead(channel)) continue;
    float value = first.Resting(channel);
    if (depthwise) {
      const auto vanishes = [&](float w) { return w * value == 0; };
      if (!std::ranges::all_of(depthwise->Filter(channel), vanishes)) continue;
      value = depthwise->Resting(channel);
    }
    if (value == 0 || !last_reads_padding) dead.push_back({channel, value});
  }
  const int64_t kept =
      CeilDivide(channels - std::ssize(dead) + 1, kChannelMultiple) * kChannelMultiple;
  dead.resize(channels - kept >= kChannelMultiple ? channels - kept : 0);
  return dead;
}

// Nothing if a sum is not finite.
std::optional<Tensor> BiasWith(const LoadedConv& last, const std::vector<DeadChannel>& dead) {
  const int64_t taps = last.filter_size / last.weights.dims()[1];
  std::vector<float> bias(last.bias.count());
  for (int64_t output = 0; output < std::ssize(bias); ++output) {
    const absl::Span<const float> filter = last.Filter(output);
    double sum = last.bias.data<float>()[output];
    for (const auto& [index, value] : dead) {
      for (int64_t tap = 0; tap < taps; ++tap) sum += double{value} * filter[index * taps + tap];
    }
    bias[output] = static_cast<float>(sum);
    if (!std::isfinite(bias[output])) return std::nullopt;
  }
  return Tensor::Of({std::ssize(bias)}, bias);
}

void DropDeadChannels(Node& node, Patch& patch) {
  if (!IsFixedConv(&node) || GroupsOf(node) != 1 || FiltersOf(node).count() == 0) return;
  const int64_t channels = FiltersOf(node).dims()[1];
  if (channels < 2 * kChannelMultiple) return;
  Node* first = PlainConvBehind(node.input(0));
  Node* middle = nullptr;
  if (first != nullptr && GroupsOf(*first) == channels && FiltersOf(*first).dims()[1] == 1) {
    middle = std::exchange(first, PlainConvBehind(first->input(0)));
  }
  if (first == nullptr || GroupsOf(*first) != 1 || FiltersOf(*first).count() == 0 ||
      node.input(0) == node.input(kResidualInput) || !MayHaveDeadChannels(*first, node)) {
    return;
  }
  const LoadedConv expanding(*first);
  std::optional<LoadedConv> depthwise;
  if (middle != nullptr) depthwise.emplace(*middle);
  const std::vector<DeadChannel> dead = ChannelsToDrop(expanding, depthwise, MayReadPadding(node));
  if (dead.empty()) return;
  const LoadedConv last(node);
  const std::optional<Tensor> bias = BiasWith(last, dead);
  if (!bias) return patch.Decline("the bias would not be finite");

  std::vector<int64_t> kept;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (!std::ranges::binary_search(dead, channel, {}, &DeadChannel::index))
      kept.push_back(channel);
  }
  Value* between = expanding.WithChannels(first->input(0), kept, patch);
  if (depthwise) between = depthwise->WithChannels(between, kept, patch);
  patch.Replace(patch.Rebuild(node,
                              {between, patch.AddConstant(KeptSlices(last.weights, 1, kept)),
                               patch.AddConstant(*bias), node.input(kResidualInput)},
                              node.params));
  // Only now, so that each layer keeps its name.
  patch.Consume(first);
  if (middle != nullptr) patch.Consume(middle);
}

}  // namespace

Pass DropDeadChannelsPass() {
  return {
      "drop-dead-channels", "blocks rid of channels whose weights are zero", {DropDeadChannels}};
}

}  // namespace strop
