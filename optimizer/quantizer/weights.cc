#include "optimizer/quantizer/weights.h"

#include <algorithm>
#include <cmath>

#include "optimizer/passes/quantized/match.h"
#include "schema/graph/copier.h"
#include "schema/ops/activation.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

constexpr float kLargestInt8Weight = 127;
constexpr float kLargestHalf = 65504;
// Smaller constants, such as biases, stay float32: they would save little, and often need the
// precision.
constexpr int64_t kLargestUnshrunkConstant = 1024;
// Shorter rows are not quantized, since a float scale for each would eat much of the saving.
constexpr int64_t kShortestScaledRow = 32;

// Calls visit(channel, begin, end) for each contiguous range of elements that share an index along
// `axis`.
template <typename Visit>
void ForEachChannelStretch(const Dims& dims, int64_t axis, const Visit& visit) {
  const int64_t inner = ElementCount(DimSpan(dims).subspan(axis + 1));
  const int64_t stretches = ElementCount(DimSpan(dims).first(axis + 1));
  for (int64_t i = 0; i < stretches; ++i) visit(i % dims[axis], i * inner, (i + 1) * inner);
}

// False if the largest magnitude overflows float16, or is subnormal there, which would cost the
// whole tensor most of its precision.
bool FitsFloat16(const Constant& constant) {
  constexpr float kSmallestNormalHalf = 0x1p-14F;
  const Tensor tensor = constant.Load();
  float largest = 0;
  for (const float x : absl::MakeSpan(tensor.data<float>(), tensor.count())) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  return largest <= kLargestHalf && (largest == 0 || largest >= kSmallestNormalHalf);
}

Value* AddFloat16Weights(const Constant& weights, Builder& builder) {
  const auto recipe = [](absl::Span<const Tensor> sources, Tensor& result) {
    std::transform(sources[0].data<float>(), sources[0].data<float>() + result.count(),
                   result.mutable_data<uint16_t>(), FloatToHalf);
  };
  Value* halves =
      builder.AddConstant(Constant::Derived(DataType::kF16, weights.dims(), {weights}, recipe));
  return builder.Add(op::kCast, {halves}, {.to = DataType::kF32});
}

// The axis for per-channel scales, if `reader` uses the constant as the weights of a convolution or
// GEMM, or as a table of rows such as embeddings. Nothing for elementwise operands such as anchor
// boxes.
std::optional<int64_t> ScaledAxis(const Value& constant, const Node& reader) {
  if (reader.op->has_epilogue() && reader.input(kWeightsInput) == &constant) {
    const int64_t axis = ChannelAxes::Of(reader).weights;
    return axis < 0 ? std::nullopt : std::optional(axis);
  }
  if (reader.op->elementwise || constant.rank() < 2 ||
      constant.constant.dims().back() < kShortestScaledRow) {
    return std::nullopt;
  }
  return constant.rank() - 2;
}

bool IsBiasOrScale(const Node& node, size_t input) {
  return (node.op->has_epilogue() && (input == kBiasInput || input > kResidualInput)) ||
         HoldsBlockParameters(node, input);
}

// Null if the constant is better left as it is.
Value* AddShrunk(const Value& value, const Node& reader, DataType type, Builder& builder) {
  if (type == DataType::kF16) {
    return FitsFloat16(value.constant) ? AddFloat16Weights(value.constant, builder) : nullptr;
  }
  const std::optional<int64_t> axis = ScaledAxis(value, reader);
  const std::vector<float> scales =
      axis ? ChannelScales(value.constant, *axis) : std::vector<float>();
  return scales.empty() ? nullptr : AddInt8Weights(value.constant, *axis, scales, builder);
}

}  // namespace

std::vector<float> ChannelScales(const Constant& weights, int64_t axis) {
  const Tensor tensor = weights.Load();
  const auto* data = tensor.data<float>();
  std::vector<float> scales(tensor.dims()[axis]);
  bool finite = true;
  ForEachChannelStretch(tensor.dims(), axis, [&](int64_t channel, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      finite &= std::isfinite(data[i]);
      scales[channel] = std::max(scales[channel], std::abs(data[i]));
    }
  });
  for (float& scale : scales) scale /= kLargestInt8Weight;
  return finite ? scales : std::vector<float>();
}

Value* AddInt8Weights(const Constant& weights, int64_t axis, const std::vector<float>& scales,
                      Builder& builder) {
  const auto recipe = [axis, scales](absl::Span<const Tensor> sources, Tensor& result) {
    const auto* from = sources[0].data<float>();
    auto* to = result.mutable_data<int8_t>();
    ForEachChannelStretch(
        sources[0].dims(), axis, [&](int64_t channel, int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const float steps = scales[channel] > 0 ? std::rint(from[i] / scales[channel]) : 0;
            to[i] = static_cast<int8_t>(std::clamp(steps, -kLargestInt8Weight, kLargestInt8Weight));
          }
        });
  };
  Dims scale_dims(weights.dims().size() - axis, 1);
  scale_dims.front() = std::ssize(scales);
  return builder.Add(
      op::kDequantizeLinear,
      {builder.AddConstant(Constant::Derived(DataType::kI8, weights.dims(), {weights}, recipe)),
       builder.AddConstant(Tensor::Of(scale_dims, scales))});
}

absl::StatusOr<int> ShrinkWeights(ModelDefinition& model, DataType type) {
  int shrunk = 0;
  for (Signature& signature : model.signatures) {
    Graph& graph = signature.graph;
    std::vector<bool> seen(graph.value_count());
    for (Node& node : graph.nodes()) {
      // Scales and zero points are not weights.
      if (node.Is(op::kDequantizeLinear) || node.Is(op::kQuantizeLinear)) continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        Value* input = node.inputs[i];
        if (input == nullptr || !input->constant || input->type.element != DataType::kF32 ||
            input->constant.count() <= kLargestUnshrunkConstant || seen[input->id] ||
            input->output_uses > 0 || IsBiasOrScale(node, i)) {
          continue;
        }
        seen[input->id] = true;
        Builder builder(graph, &node);
        builder.SetOrigin(node.name, node.sources);
        Value* replacement = AddShrunk(*input, node, type, builder);
        STROP_RETURN_IF_ERROR(builder.status());
        if (replacement == nullptr) continue;
        graph.ReplaceUses(input, replacement);
        ++shrunk;
      }
    }
    STROP_ASSIGN_OR_RETURN(graph, CopyGraph(graph));
  }
  return shrunk;
}

}  // namespace strop
