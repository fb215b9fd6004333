#include "schema/formats/onnx/operators.h"

#include <algorithm>
#include <array>
#include <deque>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/graph/signature.h"
#include "schema/ops/registry.h"

namespace strop::onnx {
namespace {

constexpr int kAny = std::numeric_limits<int>::max();
constexpr bool kNarrow = true;
constexpr bool kSequences = true;

// The operators that differ from the graph's in some opset, or that the graph lacks.
// Name, oldest opset, required inputs, most inputs, attributes, adapter, takes_narrow,
// takes_sequences.
constexpr auto kAdaptedOperators = std::to_array<Operator>({
    {"AffineGrid", 1, 2, 2, "align_corners", ImportAffineGrid},
    {"Attention", 1, 3, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
     "right_window_size scale softcap softmax_precision",
     ImportAttention},
    {"BatchNormalization", 7, 5, 5, "epsilon momentum spatial training_mode",
     ImportBatchNormalization},
    {"BitShift", 1, 2, 2, "direction", ImportBitShift},
    {"BlackmanWindow", 1, 1, 1, "output_datatype periodic", ImportBlackmanWindow},
    {"Cast", 6, 1, 1, "round_mode saturate to", ImportCast, kNarrow},
    {"CastLike", 1, 2, 2, "round_mode saturate", ImportCastLike},
    {"CenterCropPad", 1, 2, 2, "axes", ImportCenterCropPad},
    {"Clip", 1, 1, 3, "max min", ImportClip},
    {"Compress", 1, 2, 2, "axis", ImportCompress},
    {"ConcatFromSequence", 1, 1, 1, "axis new_axis", ImportConcatFromSequence, !kNarrow,
     kSequences},
    {"Constant", 1, 0, 0,
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings",
     ImportConstant},
    {"ConstantOfShape", 1, 1, 1, "value", ImportConstantOfShape},
    {"Conv", 1, 2, 3, "auto_pad dilations group kernel_shape pads strides"},
    {"ConvInteger", 1, 2, 4, "auto_pad dilations group kernel_shape pads strides",
     ImportConvInteger},
    {"ConvTranspose", 1, 2, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"DFT", 1, 1, 3, "axis inverse onesided", ImportDft},
    {"DequantizeLinear", 1, 2, 3, "axis block_size output_dtype", ImportDequantizeLinear, kNarrow},
    {"Dropout", 7, 1, 3, "ratio seed", ImportDropout},
    {"DynamicQuantizeLinear", 1, 1, 1, "", ImportDynamicQuantizeLinear},
    {"Einsum", 1, 1, kAny, "equation", ImportEinsum},
    {"EyeLike", 1, 1, 1, "dtype k", ImportEyeLike},
    {"Gemm", 7, 2, 3, "alpha beta transA transB", ImportGemm},
    {"GlobalAveragePool", 1, 1, 1, "", ImportGlobalAveragePool},
    {"GlobalLpPool", 2, 1, 1, "p", ImportGlobalLpPool},
    {"GlobalMaxPool", 1, 1, 1, "", ImportGlobalMaxPool},
    {"GridSample", 1, 2, 2, "align_corners mode padding_mode", ImportGridSample},
    {"GroupNormalization", 1, 3, 3, "epsilon num_groups stash_type", ImportGroupNormalization},
    {"HammingWindow", 1, 1, 1, "output_datatype periodic", ImportHammingWindow},
    {"HannWindow", 1, 1, 1, "output_datatype periodic", ImportHannWindow},
    {"Hardmax", 1, 1, 1, "axis", ImportSoftmax},
    {"Identity", 1, 1, 1, "", ImportIdentity, !kNarrow, kSequences},
    {"If", 1, 1, 1, "else_branch then_branch", ImportIf},
    {"LSTM", 7, 3, 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout"},
    {"LayerNormalization", 1, 2, 3, "axis epsilon stash_type", ImportLayerNormalization},
    {"LogSoftmax", 1, 1, 1, "axis", ImportSoftmax},
    {"Loop", 1, 0, kAny, "body", ImportLoop, !kNarrow, kSequences},
    {"MatMul", 1, 2, 2, ""},
    {"MatMulInteger", 1, 2, 4, "", ImportMatMulInteger},
    {"MaxUnpool", 1, 2, 3, "kernel_shape pads strides", ImportMaxUnpool},
    {"MeanVarianceNormalization", 9, 1, 1, "axes epsilon", ImportMeanVarianceNormalization},
    {"NegativeLogLikelihoodLoss", 1, 2, 3, "ignore_index reduction",
     ImportNegativeLogLikelihoodLoss},
    {"NonMaxSuppression", 1, 2, 5, "center_point_box", ImportNonMaxSuppression},
    {"NonZero", 1, 1, 1, "", ImportNonZero},
    {"OneHot", 1, 3, 3, "axis", ImportOneHot},
    {"Pad", 2, 1, 4, "mode pads value", ImportPad},
    {"QLinearConv", 1, 8, 9, "auto_pad dilations group kernel_shape pads strides",
     ImportQLinearConv},
    {"QLinearMatMul", 1, 8, 8, "", ImportQLinearMatMul},
    {"QuantizeLinear", 1, 2, 3, "axis block_size output_dtype precision saturate",
     ImportQuantizeLinear, kNarrow},
    {"RandomNormal", 1, 0, 0, "dtype mean scale seed shape", ImportRandom},
    {"RandomUniform", 1, 0, 0, "dtype high low seed shape", ImportRandom},
    {"Range", 1, 3, 3, "stash_type", ImportRange},
    {"ReduceL1", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceL2", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceLogSum", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceLogSumExp", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceMax", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceMean", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceMin", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceProd", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceSum", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"ReduceSumSquare", 1, 1, 2, "axes keepdims noop_with_empty_axes", ImportWithAxes},
    {"Resize", 1, 1, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     ImportResize},
    {"RoiAlign", 1, 3, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     ImportRoiAlign},
    {"RotaryEmbedding", 1, 3, 4, "interleaved num_heads rotary_embedding_dim",
     ImportRotaryEmbedding},
    {"Scan", 9, 1, kAny,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     ImportScan},
    {"Scatter", 1, 3, 3, "axis", ImportScatter},
    {"SequenceAt", 1, 2, 2, "", ImportSequenceAt, !kNarrow, kSequences},
    {"SequenceConstruct", 1, 1, kAny, "", ImportSequenceConstruct},
    {"SequenceEmpty", 1, 0, 0, "dtype", ImportSequenceEmpty},
    {"SequenceErase", 1, 1, 2, "", ImportSequenceErase, !kNarrow, kSequences},
    {"SequenceInsert", 1, 2, 3, "", ImportSequenceInsert, !kNarrow, kSequences},
    {"SequenceLength", 1, 1, 1, "", ImportSequenceLength, !kNarrow, kSequences},
    {"SequenceMap", 1, 1, kAny, "body", ImportSequenceMap, !kNarrow, kSequences},
    {"SimplifiedLayerNormalization", 1, 2, 2, "axis epsilon stash_type",
     ImportSimplifiedLayerNormalization},
    {"Slice", 1, 1, 5, "axes ends starts", ImportSlice},
    {"Softmax", 1, 1, 1, "axis", ImportSoftmax},
    {"SoftmaxCrossEntropyLoss", 1, 2, 3, "ignore_index reduction", ImportSoftmaxCrossEntropyLoss},
    {"SpaceToDepth", 1, 1, 1, "blocksize mode", ImportSpaceToDepth},
    {"Split", 2, 1, 2, "axis num_outputs split", ImportSplit},
    {"SplitToSequence", 1, 1, 2, "axis keepdims", ImportSplitToSequence},
    {"Squeeze", 1, 1, 2, "axes", ImportWithAxes},
    {"Swish", 1, 1, 1, "alpha", ImportSwish},
    {"TensorScatter", 1, 2, 3, "axis mode", ImportTensorScatter},
    {"TopK", 1, 1, 2, "axis k largest sorted", ImportTopK},
    {"Unique", 1, 1, 1, "axis sorted", ImportUnique},
    {"Unsqueeze", 1, 1, 2, "axes", ImportWithAxes},
    {"Upsample", 7, 1, 2, "mode scales", ImportUpsample},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, 2, 2, "", ImportArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", 1, 1, 1, "threshold", ImportBinarizer},
    {"ai.onnx.ml.FeatureVectorizer", 1, 1, kAny, "inputdimensions", ImportFeatureVectorizer},
    {"ai.onnx.ml.Imputer", 1, 1, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
     ImportImputer},
    {"ai.onnx.ml.LabelEncoder", 1, 1, 1,
     "classes_strings default_float default_int64 default_string default_tensor keys_floats "
     "keys_int64s keys_strings keys_tensor values_floats values_int64s values_strings "
     "values_tensor",
     ImportLabelEncoder},
    {"ai.onnx.ml.LinearClassifier", 1, 1, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
     ImportLinearClassifier},
    {"ai.onnx.ml.LinearRegressor", 1, 1, 1, "coefficients intercepts post_transform targets",
     ImportLinearRegressor},
    {"ai.onnx.ml.Normalizer", 1, 1, 1, "norm", ImportNormalizer},
    {"ai.onnx.ml.OneHotEncoder", 1, 1, 1, "cats_int64s cats_strings zeros", ImportOneHotEncoder},
    {"ai.onnx.ml.SVMClassifier", 1, 1, 1,
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform "
     "prob_a prob_b rho support_vectors vectors_per_class",
     ImportSvmClassifier},
    {"ai.onnx.ml.SVMRegressor", 1, 1, 1,
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors",
     ImportSvmRegressor},
    {"ai.onnx.ml.Scaler", 1, 1, 1, "offset scale", ImportScaler},
    {"ai.onnx.ml.TreeEnsemble", 5, 1, 1,
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     ImportTreeEnsemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, 1, 1,
     "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "
     "class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform",
     ImportTreeEnsembleClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, 1, 1,
     "aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform target_ids target_nodeids target_treeids "
     "target_weights target_weights_as_tensor",
     ImportTreeEnsembleRegressor},
    {"ai.onnx.ml.ZipMap", 1, 1, 1, "classlabels_int64s classlabels_strings", ImportZipMap},
    {"com.microsoft.Attention", 1, 2, 7,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     ImportFusedAttention},
    {"com.microsoft.BiasAdd", 1, 3, 3, "", ImportBiasAdd},
    {"com.microsoft.BiasGelu", 1, 2, 2, "", ImportFusedGelu},
    {"com.microsoft.BiasSplitGelu", 1, 2, 2, "", ImportBiasSplitGelu},
    {"com.microsoft.DequantizeLinear", 1, 2, 3, "axis", ImportDequantizeLinear, kNarrow},
    {"com.microsoft.DynamicQuantizeLSTM", 1, 3, 12,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     ImportDynamicQuantizeLstm},
    {"com.microsoft.DynamicQuantizeMatMul", 1, 3, 5, "", ImportDynamicQuantizeMatMul},
    {"com.microsoft.EmbedLayerNormalization", 1, 1, 9, "epsilon mask_index_type",
     ImportEmbedLayerNormalization},
    {"com.microsoft.FastGelu", 1, 1, 2, "", ImportFusedGelu},
    {"com.microsoft.FusedConv", 1, 2, 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides",
     ImportFusedConv},
    {"com.microsoft.FusedGemm", 1, 2, 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
     ImportFusedGemm},
    {"com.microsoft.FusedMatMul", 1, 2, 2, "alpha transA transB transBatchA transBatchB",
     ImportFusedMatMul},
    {"com.microsoft.GatherBlockQuantized", 1, 3, 4, "bits block_size gather_axis quantize_axis",
     ImportGatherBlockQuantized, kNarrow},
    {"com.microsoft.Gelu", 1, 1, 1, "", ImportFusedGelu},
    {"com.microsoft.GridSample", 1, 2, 2, "align_corners mode padding_mode", ImportGridSample},
    {"com.microsoft.GroupNorm", 1, 3, 3, "activation channels_last epsilon groups",
     ImportSkipGroupNorm},
    {"com.microsoft.GroupQueryAttention", 1, 1, 17,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved "
     "scale sliding_window_cache smooth_softmax softcap v_quant_type",
     ImportGroupQueryAttention},
    {"com.microsoft.MatMulIntegerToFloat", 1, 4, 7, "", ImportMatMulIntegerToFloat},
    {"com.microsoft.MatMulNBits", 1, 3, 6, "K N accuracy_level bits block_size weight_prepacked=0",
     ImportMatMulNBits},
    {"com.microsoft.MultiHeadAttention", 1, 1, 10,
     "mask_filter_value num_heads scale unidirectional", ImportMultiHeadAttention},
    {"com.microsoft.NhwcConv", 1, 2, 3, "auto_pad dilations group kernel_shape pads strides",
     ImportNhwcConv},
    {"com.microsoft.QAttention", 1, 5, 9,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer scale unidirectional",
     ImportQAttention},
    {"com.microsoft.QEmbedLayerNormalization", 1, 1, 18, "epsilon mask_index_type",
     ImportQEmbedLayerNormalization},
    {"com.microsoft.QGemm", 1, 6, 9, "alpha transA transB", ImportQGemm},
    {"com.microsoft.QLinearAdd", 1, 2, 8, "", ImportQLinearBinary},
    {"com.microsoft.QLinearAveragePool", 1, 2, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     ImportQLinearUnary},
    {"com.microsoft.QLinearConcat", 1, 4, kAny, "axis", ImportQLinearConcat},
    {"com.microsoft.QLinearConv", 1, 8, 9,
     "auto_pad channels_last dilations group kernel_shape pads strides", ImportQLinearConv},
    {"com.microsoft.QLinearGlobalAveragePool", 1, 2, 5, "channels_last", ImportQLinearUnary},
    {"com.microsoft.QLinearLeakyRelu", 1, 2, 5, "alpha", ImportQLinearUnary},
    {"com.microsoft.QLinearMul", 1, 2, 8, "", ImportQLinearBinary},
    {"com.microsoft.QLinearSigmoid", 1, 2, 5, "", ImportQLinearUnary},
    {"com.microsoft.QLinearSoftmax", 1, 2, 5, "axis opset", ImportQLinearUnary},
    {"com.microsoft.QLinearWhere", 1, 9, 9, "", ImportQLinearWhere},
    {"com.microsoft.QuantizeLinear", 1, 2, 3, "axis", ImportQuantizeLinear, kNarrow},
    {"com.microsoft.QuickGelu", 1, 1, 1, "alpha", ImportQuickGelu},
    {"com.microsoft.RelativePositionBias", 1, 3, 3, "is_bidirectional max_distance",
     ImportRelativePositionBias},
    {"com.microsoft.RotaryEmbedding", 1, 4, 4,
     "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale",
     ImportFusedRotaryEmbedding},
    {"com.microsoft.SkipGroupNorm", 1, 4, 5, "activation channels_last epsilon groups",
     ImportSkipGroupNorm},
    {"com.microsoft.SkipLayerNormalization", 1, 3, 5, "epsilon", ImportSkipLayerNormalization},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 3, 4, "epsilon",
     ImportSkipLayerNormalization},
    {"com.microsoft.Trilu", 1, 1, 2, "upper"},
});

struct OperatorTable {
  OperatorTable() : operators(kAdaptedOperators.begin(), kAdaptedOperators.end()) {
    for (const OpDef& op : AllOps()) {
      if (op.id.onnx_opset() == 0) continue;
      const Params defaults = Params::Defaults(*op.id.params_type);
      attribute_lists.push_back(absl::StrJoin(
          defaults.fields(), " ",
          [](std::string* text, const Field& field) { absl::StrAppend(text, field.name); }));
      const auto [fewest, most] = InputCountsOf(op);
      operators.push_back({op.name(), op.id.onnx_opset(), fewest, most, attribute_lists.back()});
    }
    std::ranges::sort(operators, {}, &Operator::name);
  }

  std::vector<Operator> operators;
  std::deque<std::string> attribute_lists;
};

}  // namespace

bool Operator::HasAttribute(absl::string_view attribute) const {
  return absl::c_linear_search(absl::StrSplit(attributes, ' '), attribute);
}

bool Operator::TakesOnlyZero(absl::string_view attribute) const {
  return HasAttribute(absl::StrCat(attribute, "=0"));
}

absl::Span<const Operator> AllOperators() {
  static const OperatorTable& table = *new OperatorTable;
  return table.operators;
}

std::string OperatorName(const NodeProto& node) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

const Operator* FindOperator(const NodeProto& node) {
  const std::string name = OperatorName(node);
  const absl::Span<const Operator> operators = AllOperators();
  const auto* found = std::ranges::lower_bound(operators, name, std::less(), &Operator::name);
  return found != operators.end() && found->name == name ? found : nullptr;
}

}  // namespace strop::onnx
