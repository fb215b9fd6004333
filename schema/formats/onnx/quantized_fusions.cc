// The com.microsoft operators that ONNX Runtime's quantize_dynamic makes of an LSTM, a fused
// attention and a fused embedding.
#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop::onnx {

// The weights are an LSTM's with their last two axes swapped. They have a scale and a zero point
// for each direction, or for each direction and output channel.
absl::Status ImportDynamicQuantizeLstm(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_RETURN_IF_ERROR(
      node.Require({DynamicLstmParams::kScalesOfW, DynamicLstmParams::kScalesOfR}));
  for (const Recurrence::Input input : {Recurrence::kW, Recurrence::kR}) {
    STROP_RETURN_IF_ERROR(CheckRank(node.input(input), input == Recurrence::kW ? "W" : "R", 3, 3));
    Value* weights = builder.Transpose(node.input(input), {0, 2, 1});
    node.SetInput(input, weights);
    const int scales = DynamicLstmParams::ScalesOf(input);
    for (const int i : {scales, scales + 1}) {
      if (node.input(i) == nullptr) continue;
      node.SetInput(i, builder.Add(op::kExpand, {builder.AsColumn(node.input(i)),
                                                 builder.SizesOfAxes(weights, 0, 2)}));
    }
  }
  return node.Emit(op::kDynamicQuantizedLSTM);
}

absl::Status ImportQAttention(NodeImport& node) {
  enum : uint8_t { kX, kWeights, kBias, kScaleX, kScaleW, kMask, kZeroX, kZeroW, kPast };
  const MatMulOperands operands = {node.input(kX), node.input(kWeights), node.input(kZeroX),
                                   node.input(kZeroW)};
  Value* projections = ScaledMatMul(node.builder, operands, node.input(kScaleX),
                                    node.input(kScaleW), node.input(kBias));
  node.inputs = {nullptr, nullptr, nullptr, node.input(kMask), node.input(kPast)};
  return ImportProjectedAttention(node, projections);
}

// EmbedLayerNormalization's first eight inputs, then the scales of its five tables, then their zero
// points. The optimizer dequantizes only the rows that are looked up.
absl::Status ImportQEmbedLayerNormalization(NodeImport& node) {
  constexpr int kFirstTable = 2;
  constexpr int kTables = 5;
  constexpr int kFirstScale = 8;
  Decomposer& builder = node.builder;
  for (int i = 0; i < kTables; ++i) {
    if (node.input(kFirstTable + i) == nullptr) continue;
    STROP_RETURN_IF_ERROR(node.Require({kFirstScale + i, kFirstScale + kTables + i}));
    node.SetInput(
        kFirstTable + i,
        builder.Add(op::kDequantizeLinear,
                    {node.input(kFirstTable + i), builder.AsScalar(node.input(kFirstScale + i)),
                     builder.AsScalar(node.input(kFirstScale + kTables + i))}));
  }
  node.inputs.resize(kFirstScale);
  return ImportEmbedLayerNormalization(node);
}

}  // namespace strop::onnx
