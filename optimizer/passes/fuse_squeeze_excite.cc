// Squeeze-and-excite: a mean over the picture and the two small layers after it become one node.
#include <algorithm>
#include <optional>

#include "kernels/copy/strided_copy.h"
#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/axes.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// Larger layers are bound by reading their weights, which the GEMM kernels share among the threads,
// and hold in fewer bits where they can.
constexpr int64_t kMostGateWeights = 1 << 14;

Dims PictureAxes(int64_t rank) {
  Dims axes = AllAxes(rank);
  axes.erase(axes.begin(), axes.begin() + 2);
  return axes;
}

// AveragePool(x) = ReduceMean(x), for a window that is the whole picture, as TFLite's are. The
// reductions share a large window among the threads, and sum it in parts.
void RecognizeGlobalPool(Node& node, Patch& patch) {
  const AveragePoolParams* params = node.As(op::kAveragePool);
  if (params == nullptr || node.input(0)->rank() < 3) return;
  const WindowParams& window = params->pool.window;
  const Shape& input = *node.input(0)->type.shape;
  const Shape& output = *node.output()->type.shape;
  for (size_t axis = 2; axis < input.size(); ++axis) {
    if (input[axis] != window.kernel_shape[axis - 2] || output[axis] != 1) return;
  }
  if (std::ranges::any_of(window.pads, [](int64_t pad) { return pad != 0; }) ||
      std::ranges::any_of(window.dilations, [](int64_t step) { return step != 1; })) {
    return;
  }
  patch.Replace(
      patch.Add(op::kReduceMean, {node.input(0), patch.Ints(PictureAxes(std::ssize(input)))}));
}

// Whether the shape is [any, channels, 1, ...].
bool HasOnePixel(const Value* value, int64_t channels) {
  if (value->rank() < 2) return false;
  const Shape& shape = *value->type.shape;
  return shape[1] == channels &&
         std::all_of(shape.begin() + 2, shape.end(), [](const Dim& size) { return size == 1; });
}

// A dense layer on one pixel for each image, however it is written.
struct PixelLayer {
  static std::optional<PixelLayer> Of(Node* node) {
    if (node == nullptr || !MakesFloat32(*node) ||
        !(node->Is(op::kConv) || node->Is(op::kGemm) || node->Is(op::kMatMul))) {
      return std::nullopt;
    }
    const Constant& weights = node->input(kWeightsInput)->constant;
    const Value* bias = node->input(kBiasInput);
    if (!weights || weights.count() == 0 || weights.count() > kMostGateWeights ||
        (bias != nullptr && !bias->constant) || node->input(kResidualInput) != nullptr ||
        node->params.Get<Activation>().has_slopes || !node->op->weight_channels(*node)) {
      return std::nullopt;
    }
    const ConvParams* conv = node->As(op::kConv);
    const GemmParams* gemm = node->As(op::kGemm);
    const bool is_plain =
        conv != nullptr
            ? conv->geometry.group == 1 && std::ranges::count(conv->geometry.window.pads, 0) ==
                                               std::ssize(conv->geometry.window.pads)
            : node->input(0)->rank() == 2 && weights.dims().size() == 2 &&
                  (gemm == nullptr || (gemm->alpha == 1 && !gemm->trans_a));
    if (!is_plain) return std::nullopt;
    const bool outputs_first = conv != nullptr || (gemm != nullptr && gemm->trans_b);
    const PixelLayer layer{node, weights.dims()[outputs_first ? 1 : 0],
                           weights.dims()[outputs_first ? 0 : 1], outputs_first};
    const bool fits = layer.inputs * layer.outputs == weights.count() &&
                      HasOnePixel(node->input(0), layer.inputs);
    return fits ? std::optional(layer) : std::nullopt;
  }

  Value* AddWeights(Patch& patch) const {
    const Constant& weights = node->input(kWeightsInput)->constant;
    if (outputs_first) return patch.AddConstant(weights.Reshaped({outputs, inputs}));
    Tensor transposed = Tensor::Allocate(DataType::kF32, {outputs, inputs});
    CopyStrided(sizeof(float), {outputs, inputs}, weights.Load().data(), {1, outputs},
                transposed.mutable_data(), {inputs, 1});
    return patch.AddConstant(transposed);
  }

  Value* AddBias(Patch& patch) const {
    const Value* bias = node->input(kBiasInput);
    return patch.AddConstant(bias != nullptr ? bias->constant.Reshaped({outputs})
                                             : Tensor::Zeros(DataType::kF32, {outputs}));
  }

  Node* node;
  int64_t inputs;
  int64_t outputs;
  bool outputs_first;
};

// The producer of the layer's input, behind any reshapes that only add or drop axes of size 1.
Node* SourceOf(const PixelLayer& layer, std::vector<Node*>& passed) {
  Node* source = layer.node->input(0)->producer;
  while (source != nullptr && source->op->reshapes && HasOnePixel(source->input(0), layer.inputs)) {
    passed.push_back(source);
    source = source->input(0)->producer;
  }
  passed.push_back(source);
  return source;
}

// TensorFlow's hard sigmoid is a Relu6, with its offset in the bias and its scale after it.
bool IsGate(const Activation& activation) {
  using enum Activation::Kind;
  return activation.kind == kSigmoid || activation.kind == kHardSigmoid || activation.kind == kClip;
}

// second(first(ReduceMean(x))) = SqueezeExcite(x), if that gives as many channels as x has
void FuseSqueezeExcite(Node& node, Patch& patch) {
  const std::optional<PixelLayer> second = PixelLayer::Of(&node);
  if (!second || !IsGate(node.params.Get<Activation>())) return;
  std::vector<Node*> earlier;
  const std::optional<PixelLayer> first = PixelLayer::Of(SourceOf(*second, earlier));
  if (!first || first->inputs != second->outputs) return;
  const Node* mean = SourceOf(*first, earlier);
  if (mean == nullptr || !mean->Is(op::kReduceMean)) return;
  Value* x = mean->input(0);
  std::optional<Dims> axes = NamedAxes(*mean);
  if (x->rank() < 3 || !axes) return;
  std::ranges::sort(*axes);
  if (*axes != PictureAxes(x->rank())) return;

  patch.Consume(earlier);
  Value* gate = patch.Add(op::kSqueezeExcite,
                          {x, first->AddWeights(patch), first->AddBias(patch),
                           second->AddWeights(patch), second->AddBias(patch)},
                          {{first->node->params.Get<Activation>(), node.params.Get<Activation>()}});
  if (node.output()->rank() != x->rank()) {
    Dims target = {0, second->outputs};
    target.resize(node.output()->rank(), 1);
    gate = patch.Add(op::kReshape, {gate, patch.Ints(target)});
  }
  patch.Replace(gate);
}

}  // namespace

Pass RecognizeGlobalPoolPass() {
  return {
      "recognize-global-pool", "pools over a whole picture made reductions", {RecognizeGlobalPool}};
}

Pass FuseSqueezeExcitePass() {
  return {"fuse-squeeze-excite", "squeeze-and-excite gates fused", {FuseSqueezeExcite}};
}

}  // namespace strop
