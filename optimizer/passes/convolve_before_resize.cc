// A 1x1 convolution mixes channels and a Resize mixes pixels, so either may come first. Decoders
// and feature pyramids enlarge first, which takes several times the multiplications.
//
//   Conv(Resize(x))            = Resize(Conv(x))
//   Conv(Concat(Resize(x), y)) = Conv(y, residual Resize(Conv(x))), each with its own weights
#include <algorithm>

#include "kernels/core/constant_inputs.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/convolution.h"
#include "schema/ops/movement/resize.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Resizing one element takes about as long as this many multiply-adds.
constexpr int64_t kResizeCost = 16;

bool IsPointwise(const Node& node) {
  if (!node.Is(op::kConv) || !MakesFloat32(node) || node.input(kResidualInput) != nullptr ||
      !node.input(kWeightsInput)->constant) {
    return false;
  }
  const auto& [window, group] = node.params.Get<ConvGeometry>();
  const auto all_are = [](DimSpan list, int64_t number) {
    return std::ranges::count(list, number) == std::ssize(list);
  };
  return group == 1 && all_are(DimSpan(node.input(kWeightsInput)->constant.dims()).subspan(2), 1) &&
         all_are(window.strides, 1) && all_are(window.pads, 0) && !node.params.Get<Activation>();
}

// A Resize of the pixels alone, to at least three times as many.
struct Enlargement {
  Node* node;
  // Its inputs but for the first, and its parameters, which name no channels.
  std::vector<Value*> inputs;
  ResizeParams params;
};

std::optional<Enlargement> EnlargementOf(const Value* value, Patch& patch) {
  Node* resize = ProducedBy(value, op::kResize);
  if (resize == nullptr || value->rank() < 3 || resize->input(0)->rank() != value->rank()) {
    return std::nullopt;
  }
  Enlargement found{resize, resize->inputs, resize->params.Get<ResizeParams>()};
  const Value* given = resize->input(kResizeScales);
  const bool has_scales = given != nullptr && !(given->constant && given->constant.count() == 0);
  const int amounts_input = has_scales ? kResizeScales : kResizeSizes;
  given = resize->input(amounts_input);
  if (given == nullptr || !given->constant || found.params.crops() ||
      found.params.keep_aspect_ratio_policy != ResizeParams::AspectRatio::kStretch) {
    return std::nullopt;
  }
  const Shape& from = *resize->input(0)->type.shape;
  const std::vector<double> amounts = given->constant.Load().ToDoubles();
  const Dims axes = ResizeAxes(found.params, value->rank());
  found.params.axes.emplace();
  std::vector<float> scales;
  Dims sizes;
  double growth = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = WrapAxis(axes[i], value->rank());
    if (!has_scales && (!from[axis].is_constant() || from[axis] == 0)) return std::nullopt;
    const double scale =
        has_scales ? amounts[i] : amounts[i] / static_cast<double>(from[axis].value());
    if (axis < 2) {
      if (scale != 1) return std::nullopt;
      continue;
    }
    growth *= scale;
    found.params.axes->push_back(axis);
    scales.push_back(static_cast<float>(scale));
    sizes.push_back(static_cast<int64_t>(amounts[i]));
  }
  if (growth < 3) return std::nullopt;
  found.inputs.assign(amounts_input + 1, nullptr);
  found.inputs.back() =
      has_scales ? patch.AddConstant(Tensor::Of({std::ssize(scales)}, scales)) : patch.Ints(sizes);
  return found;
}

// The weights of `count` input channels from `first` on or, unless `inside`, of all the others.
Constant WeightsOf(const Constant& weights, int64_t first, int64_t count, bool inside) {
  Dims dims = weights.dims();
  const int64_t all = std::exchange(dims[1], inside ? count : dims[1] - count);
  const auto recipe = [=](absl::Span<const Tensor> sources, Tensor& result) {
    const auto* row = sources[0].data<float>();
    auto* next = result.mutable_data<float>();
    for (int64_t output = 0; output < dims[0]; ++output, row += all) {
      next = inside ? std::copy_n(row + first, count, next)
                    : std::copy(row + first + count, row + all, std::copy_n(row, first, next));
    }
  };
  return Constant::Derived(DataType::kF32, dims, {weights}, recipe, /*sample_factor=*/1);
}

// Whether the convolution of `channels` enlarged ones should come first.
bool Pays(const Node& conv, int64_t channels, Patch& patch) {
  const Constant& weights = conv.input(kWeightsInput)->constant;
  const int64_t outputs = weights.dims()[0];
  if (2 * channels * outputs < 3 * kResizeCost * (outputs - channels)) return false;
  if (!AreDesignedFilters(weights)) return true;
  patch.Decline("another order would round sums that these weights make exact");
  return false;
}

Value* Enlarged(Value* value, Enlargement enlargement, Patch& patch) {
  enlargement.inputs.front() = value;
  return patch.Add(op::kResize, std::move(enlargement.inputs), enlargement.params);
}

void ConvolveThenResize(Node& node, Patch& patch) {
  if (!IsPointwise(node)) return;
  std::optional<Enlargement> enlargement = EnlargementOf(node.input(0), patch);
  if (!enlargement || !Pays(node, node.input(kWeightsInput)->constant.dims()[1], patch)) return;
  patch.Consume(enlargement->node);
  Value* small =
      patch.Add(op::kConv, InputsWith(node, 0, enlargement->node->input(0)), node.params);
  patch.Replace(Enlarged(small, *std::move(enlargement), patch));
}

void ConvolvePartThenResize(Node& node, Patch& patch) {
  Node* concat = IsPointwise(node) ? ProducedBy(node.input(0), op::kConcat) : nullptr;
  if (concat == nullptr || concat->inputs.size() < 2 || concat->output()->rank() < 3 ||
      WrapAxis(concat->params.Get<ConcatParams>().axis, concat->output()->rank()) != 1) {
    return;
  }
  int64_t first = 0;
  for (size_t i = 0; i < concat->inputs.size(); ++i) {
    const Value* part = concat->inputs[i];
    if (part->rank() < 2 || !(*part->type.shape)[1].is_constant()) return;
    const int64_t count = (*part->type.shape)[1].value();
    first += count;
    std::optional<Enlargement> enlargement = EnlargementOf(part, patch);
    const Constant& weights = node.input(kWeightsInput)->constant;
    if (!enlargement || count == 0 || count >= weights.dims()[1] ||
        std::ranges::count(concat->inputs, part) > 1 || !Pays(node, count, patch)) {
      continue;
    }
    patch.Consume({concat, enlargement->node});
    const auto own_weights = [&](bool inside) {
      return patch.AddConstant(WeightsOf(weights, first - count, count, inside));
    };
    Value* small =
        patch.Add(op::kConv, {enlargement->node->input(0), own_weights(true)}, node.params);
    Value* residual = Enlarged(small, *std::move(enlargement), patch);
    std::vector<Value*> others = concat->inputs;
    others.erase(others.begin() + i);
    Value* rest = others.size() == 1 ? others[0] : patch.Add(op::kConcat, others, concat->params);
    return patch.Replace(patch.Add(
        op::kConv, {rest, own_weights(false), node.input(kBiasInput), residual}, node.params));
  }
}

}  // namespace

Pass ConvolveBeforeResizePass() {
  return {"convolve-before-resize",
          "1x1 convolutions moved before an enlargement",
          {ConvolveThenResize, ConvolvePartThenResize}};
}

}  // namespace strop
