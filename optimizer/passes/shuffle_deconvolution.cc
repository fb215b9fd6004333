// A transposed convolution whose windows tile its output is a 1x1 convolution and a DepthToSpace.
// The last layer of a segmentation network has one or two channels, which fill no vector. In that
// form a whole window's do.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/convolution.h"
#include "schema/ops/movement/rearranging.h"

namespace strop {
namespace {

// The narrowest vector has one more.
constexpr int64_t kMostChannels = 3;

// [inputs, channels, side, side] as [side * side * channels, inputs, 1, 1].
Constant PointwiseWeights(const Constant& weights) {
  const int64_t inputs = weights.dims()[0];
  const int64_t channels = weights.dims()[1];
  const int64_t taps = weights.dims()[2] * weights.dims()[3];
  const auto recipe = [=](absl::Span<const Tensor> sources, Tensor& result) {
    for (int64_t i = 0; i < result.count(); ++i) {
      const int64_t column = i / inputs;
      result.mutable_data<float>()[i] =
          sources[0].data<float>()[(i % inputs * channels + column % channels) * taps +
                                   column / channels];
    }
  };
  return Constant::Derived(DataType::kF32, {taps * channels, inputs, 1, 1}, {weights}, recipe,
                           /*sample_factor=*/1);
}

void ShuffleDeconvolution(Node& node, Patch& patch) {
  if (!node.Is(op::kConvTranspose) || !MakesFloat32(node) || node.input(kResidualInput)) return;
  const Constant& weights = node.input(kWeightsInput)->constant;
  const Value* bias = node.input(kBiasInput);
  if (!weights || weights.dims().size() != 4 || weights.count() == 0 ||
      weights.dims()[1] > kMostChannels || (bias != nullptr && !bias->constant)) {
    return;
  }
  const auto& [geometry, output, activation, slopes] = node.params.Get<ConvTransposeParams>();
  const WindowParams& window = geometry.window;
  const int64_t side = weights.dims()[2];
  const auto all_are = [](const Dims& list, int64_t number) {
    return std::ranges::count(list, number) == std::ssize(list);
  };
  if (side == 1 || weights.dims()[3] != side || window.strides != Dims{side, side} ||
      geometry.group != 1 || !all_are(window.dilations, 1) || !all_are(window.pads, 0) ||
      !all_are(output.output_padding, 0) || !output.output_shape.empty()) {
    return;
  }
  std::vector<Value*> inputs = {node.input(0), patch.AddConstant(PointwiseWeights(weights))};
  if (bias != nullptr) {
    const std::vector<double> each = bias->constant.Load().ToDoubles();
    std::vector<float> all;
    for (int64_t tap = 0; tap < side * side; ++tap) all.insert(all.end(), each.begin(), each.end());
    inputs.push_back(patch.AddConstant(Tensor::Of({std::ssize(all)}, all)));
  }
  ConvParams params{.activation = activation};
  for (int64_t tap = 0; tap < side * side; ++tap) {
    params.slopes.values.insert(params.slopes.values.end(), slopes.values.begin(),
                                slopes.values.end());
  }
  Value* deep = patch.Add(op::kConv, std::move(inputs), params);
  patch.Replace(patch.Add(op::kDepthToSpace, {deep}, {.block = {side}}));
}

}  // namespace

Pass ShuffleDeconvolutionPass() {
  return {"shuffle-deconvolution",
          "transposed convolutions of few channels made 1x1",
          {ShuffleDeconvolution}};
}

}  // namespace strop
