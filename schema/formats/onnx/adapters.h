// Adapters, which the table in operators.cc calls for nodes that do not map directly onto one of
// the graph's operators.
#pragma once

#include "schema/formats/onnx/operators.h"
#include "schema/ops/quantized/split_k.h"

namespace strop::onnx {

// opset_changes.cc: the graph has the operator, but other opsets write it or mean it differently.
absl::Status ImportBatchNormalization(NodeImport& node);
absl::Status ImportBitShift(NodeImport& node);
absl::Status ImportCast(NodeImport& node);
absl::Status ImportClip(NodeImport& node);
absl::Status ImportConstantOfShape(NodeImport& node);
absl::Status ImportEyeLike(NodeImport& node);
absl::Status ImportGemm(NodeImport& node);
absl::Status ImportGridSample(NodeImport& node);
absl::Status ImportGroupNormalization(NodeImport& node);
absl::Status ImportLayerNormalization(NodeImport& node);
absl::Status ImportOneHot(NodeImport& node);
absl::Status ImportPad(NodeImport& node);
absl::Status ImportRange(NodeImport& node);
absl::Status ImportResize(NodeImport& node);
absl::Status ImportRoiAlign(NodeImport& node);
absl::Status ImportSlice(NodeImport& node);
absl::Status ImportSoftmax(NodeImport& node);
absl::Status ImportSpaceToDepth(NodeImport& node);
absl::Status ImportSplit(NodeImport& node);
absl::Status ImportTopK(NodeImport& node);
absl::Status ImportUpsample(NodeImport& node);
absl::Status ImportWithAxes(NodeImport& node);

// decompositions.cc: the graph lacks the operator, and others stand in for it.
absl::Status ImportCastLike(NodeImport& node);
absl::Status ImportConstant(NodeImport& node);
absl::Status ImportDropout(NodeImport& node);
absl::Status ImportFusedConv(NodeImport& node);
absl::Status ImportFusedGemm(NodeImport& node);
absl::Status ImportGlobalAveragePool(NodeImport& node);
absl::Status ImportGlobalLpPool(NodeImport& node);
absl::Status ImportGlobalMaxPool(NodeImport& node);
absl::Status ImportMeanVarianceNormalization(NodeImport& node);
absl::Status ImportRandom(NodeImport& node);
absl::Status ImportScatter(NodeImport& node);
absl::Status ImportSwish(NodeImport& node);

// branches.cc
absl::Status ImportIf(NodeImport& node);

// loops.cc
absl::Status ImportLoop(NodeImport& node);
absl::Status ImportScan(NodeImport& node);
absl::Status ImportSequenceMap(NodeImport& node);

// sequence_operators.cc
absl::Status ImportConcatFromSequence(NodeImport& node);
absl::Status ImportIdentity(NodeImport& node);
absl::Status ImportSequenceAt(NodeImport& node);
absl::Status ImportSequenceConstruct(NodeImport& node);
absl::Status ImportSequenceEmpty(NodeImport& node);
absl::Status ImportSequenceErase(NodeImport& node);
absl::Status ImportSequenceInsert(NodeImport& node);
absl::Status ImportSequenceLength(NodeImport& node);
absl::Status ImportSplitToSequence(NodeImport& node);

// quantize_linear.cc
absl::Status ImportDequantizeLinear(NodeImport& node);
absl::Status ImportDynamicQuantizeLinear(NodeImport& node);
absl::Status ImportQuantizeLinear(NodeImport& node);
// Quantizes or dequantizes. The node's inputs are the data, the scale and perhaps a zero point,
// which have one number per block.
absl::StatusOr<Value*> ScaleInBlocks(NodeImport& node, int64_t axis, int64_t block);
// One number, or a vector with one per index of an axis of `data`, shaped to broadcast against it.
absl::StatusOr<Value*> AlongAxis(Decomposer& builder, Value* numbers, Value* data, int64_t axis);
// DynamicQuantizeLinear's outputs: the bytes, their scale and their zero point.
std::vector<Value*> QuantizeByRange(Decomposer& builder, Value* x);

// qlinear.cc
absl::Status ImportQGemm(NodeImport& node);
absl::Status ImportQLinearBinary(NodeImport& node);
absl::Status ImportQLinearConcat(NodeImport& node);
absl::Status ImportQLinearConv(NodeImport& node);
absl::Status ImportQLinearMatMul(NodeImport& node);
absl::Status ImportQLinearUnary(NodeImport& node);
absl::Status ImportQLinearWhere(NodeImport& node);

// integer_conv_matmul.cc
absl::Status ImportConvInteger(NodeImport& node);
absl::Status ImportDynamicQuantizeMatMul(NodeImport& node);
absl::Status ImportMatMulInteger(NodeImport& node);
absl::Status ImportMatMulIntegerToFloat(NodeImport& node);
// The MatMul of two quantized operands in real numbers, plus a bias if there is one.
Value* ScaledMatMul(Decomposer& builder, const MatMulOperands& m, Value* a_scale, Value* b_scale,
                    Value* bias);

// blocks.cc
absl::Status ImportGatherBlockQuantized(NodeImport& node);
absl::Status ImportMatMulNBits(NodeImport& node);

// attention.cc
absl::Status ImportAttention(NodeImport& node);
absl::Status ImportTensorScatter(NodeImport& node);

// group_query_attention.cc
absl::Status ImportGroupQueryAttention(NodeImport& node);

// rotary_embedding.cc
absl::Status ImportFusedRotaryEmbedding(NodeImport& node);
absl::Status ImportRotaryEmbedding(NodeImport& node);

// transformer_fusions.cc
absl::Status ImportEmbedLayerNormalization(NodeImport& node);
absl::Status ImportFusedAttention(NodeImport& node);
// The same, given its first three inputs' result: the queries, keys and values side by side.
absl::Status ImportProjectedAttention(NodeImport& node, Value* all);
absl::Status ImportFusedGelu(NodeImport& node);
absl::Status ImportFusedMatMul(NodeImport& node);
absl::Status ImportMultiHeadAttention(NodeImport& node);
absl::Status ImportQuickGelu(NodeImport& node);
absl::Status ImportSimplifiedLayerNormalization(NodeImport& node);
absl::Status ImportSkipLayerNormalization(NodeImport& node);

// gpu_fusions.cc
absl::Status ImportBiasAdd(NodeImport& node);
absl::Status ImportBiasSplitGelu(NodeImport& node);
absl::Status ImportNhwcConv(NodeImport& node);
absl::Status ImportRelativePositionBias(NodeImport& node);
absl::Status ImportSkipGroupNorm(NodeImport& node);

// quantized_fusions.cc
absl::Status ImportDynamicQuantizeLstm(NodeImport& node);
absl::Status ImportQAttention(NodeImport& node);
absl::Status ImportQEmbedLayerNormalization(NodeImport& node);

// einsum.cc
absl::Status ImportEinsum(NodeImport& node);

// geometry.cc
absl::Status ImportAffineGrid(NodeImport& node);
absl::Status ImportCenterCropPad(NodeImport& node);
absl::Status ImportMaxUnpool(NodeImport& node);

// losses.cc
absl::Status ImportNegativeLogLikelihoodLoss(NodeImport& node);
absl::Status ImportSoftmaxCrossEntropyLoss(NodeImport& node);

// selections.cc
absl::Status ImportCompress(NodeImport& node);
absl::Status ImportNonMaxSuppression(NodeImport& node);
absl::Status ImportNonZero(NodeImport& node);
absl::Status ImportUnique(NodeImport& node);

// signals.cc
absl::Status ImportBlackmanWindow(NodeImport& node);
absl::Status ImportDft(NodeImport& node);
absl::Status ImportHammingWindow(NodeImport& node);
absl::Status ImportHannWindow(NodeImport& node);

// ml/categories.cc
absl::Status ImportLabelEncoder(NodeImport& node);
absl::Status ImportOneHotEncoder(NodeImport& node);
absl::Status ImportZipMap(NodeImport& node);

// ml/features.cc
absl::Status ImportArrayFeatureExtractor(NodeImport& node);
absl::Status ImportBinarizer(NodeImport& node);
absl::Status ImportFeatureVectorizer(NodeImport& node);
absl::Status ImportImputer(NodeImport& node);
absl::Status ImportNormalizer(NodeImport& node);
absl::Status ImportScaler(NodeImport& node);

// ml/linear.cc
absl::Status ImportLinearClassifier(NodeImport& node);
absl::Status ImportLinearRegressor(NodeImport& node);

// ml/svm.cc
absl::Status ImportSvmClassifier(NodeImport& node);
absl::Status ImportSvmRegressor(NodeImport& node);

// ml/trees.cc
absl::Status ImportTreeEnsemble(NodeImport& node);
absl::Status ImportTreeEnsembleClassifier(NodeImport& node);
absl::Status ImportTreeEnsembleRegressor(NodeImport& node);

}  // namespace strop::onnx
