#include "schema/formats/onnx/operators.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

#include "schema/formats/onnx/adapters.h"

namespace strop::onnx {
namespace {

constexpr int kAny = std::numeric_limits<int>::max();

// Name, oldest opset, required inputs, most inputs, attributes, adapter.
constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", 1, 1, 1, ""},
    {"Acos", 1, 1, 1, ""},
    {"Acosh", 1, 1, 1, ""},
    {"Add", 7, 2, 2, ""},
    {"And", 7, 2, 2, ""},
    {"ArgMax", 1, 1, 1, "axis keepdims select_last_index"},
    {"ArgMin", 1, 1, 1, "axis keepdims select_last_index"},
    {"Asin", 1, 1, 1, ""},
    {"Asinh", 1, 1, 1, ""},
    {"Atan", 1, 1, 1, ""},
    {"Atanh", 1, 1, 1, ""},
    {"AveragePool", 1, 1, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"BatchNormalization", 7, 5, 5, "epsilon momentum spatial training_mode",
     ImportBatchNormalization},
    {"BitShift", 1, 2, 2, "direction", ImportBitShift},
    {"BitwiseAnd", 1, 2, 2, ""},
    {"BitwiseNot", 1, 1, 1, ""},
    {"BitwiseOr", 1, 2, 2, ""},
    {"BitwiseXor", 1, 2, 2, ""},
    {"Cast", 6, 1, 1, "round_mode saturate to", ImportCast},
    {"CastLike", 1, 2, 2, "round_mode saturate", ImportCastLike},
    {"Ceil", 1, 1, 1, ""},
    {"Celu", 1, 1, 1, "alpha"},
    {"Clip", 1, 1, 3, "max min", ImportClip},
    {"Col2Im", 1, 3, 3, "dilations pads strides"},
    {"Concat", 4, 1, kAny, "axis"},
    {"Constant", 1, 0, 0,
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings",
     ImportConstant},
    {"ConstantOfShape", 1, 1, 1, "value", ImportConstantOfShape},
    {"Conv", 1, 2, 3, "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", 1, 2, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"Cos", 1, 1, 1, ""},
    {"Cosh", 1, 1, 1, ""},
    {"CumSum", 1, 2, 2, "exclusive reverse"},
    {"DepthToSpace", 1, 1, 1, "blocksize mode"},
    {"Div", 7, 2, 2, ""},
    {"Dropout", 7, 1, 3, "ratio seed", ImportDropout},
    {"Elu", 1, 1, 1, "alpha"},
    {"Equal", 7, 2, 2, ""},
    {"Erf", 1, 1, 1, ""},
    {"Exp", 1, 1, 1, ""},
    {"Expand", 1, 2, 2, ""},
    {"EyeLike", 1, 1, 1, "dtype k", ImportEyeLike},
    {"Flatten", 1, 1, 1, "axis"},
    {"Floor", 1, 1, 1, ""},
    {"Gather", 1, 2, 2, "axis"},
    {"GatherElements", 1, 2, 2, "axis"},
    {"GatherND", 1, 2, 2, "batch_dims"},
    {"Gelu", 1, 1, 1, "approximate"},
    {"Gemm", 7, 2, 3, "alpha beta transA transB", ImportGemm},
    {"GlobalAveragePool", 1, 1, 1, "", ImportGlobalAveragePool},
    {"GlobalLpPool", 2, 1, 1, "p", ImportGlobalLpPool},
    {"GlobalMaxPool", 1, 1, 1, "", ImportGlobalMaxPool},
    {"Greater", 7, 2, 2, ""},
    {"GreaterOrEqual", 1, 2, 2, ""},
    {"GridSample", 1, 2, 2, "align_corners mode padding_mode", ImportGridSample},
    {"GroupNormalization", 1, 3, 3, "epsilon num_groups stash_type", ImportGroupNormalization},
    {"HardSigmoid", 1, 1, 1, "alpha beta"},
    {"HardSwish", 1, 1, 1, ""},
    {"Hardmax", 1, 1, 1, "axis", ImportSoftmax},
    {"Identity", 1, 1, 1, ""},
    {"InstanceNormalization", 1, 3, 3, "epsilon"},
    {"IsInf", 1, 1, 1, "detect_negative detect_positive"},
    {"IsNaN", 1, 1, 1, ""},
    {"LRN", 1, 1, 1, "alpha beta bias size"},
    {"LayerNormalization", 1, 2, 3, "axis epsilon stash_type"},
    {"LeakyRelu", 1, 1, 1, "alpha"},
    {"Less", 7, 2, 2, ""},
    {"LessOrEqual", 1, 2, 2, ""},
    {"Log", 1, 1, 1, ""},
    {"LogSoftmax", 1, 1, 1, "axis", ImportSoftmax},
    {"LpNormalization", 1, 1, 1, "axis p"},
    {"LpPool", 2, 1, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MatMul", 1, 2, 2, ""},
    {"Max", 1, 1, kAny, ""},
    {"MaxPool", 1, 1, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"MaxUnpool", 1, 2, 3, "kernel_shape pads strides"},
    {"Mean", 1, 1, kAny, ""},
    {"MeanVarianceNormalization", 9, 1, 1, "axes epsilon", ImportMeanVarianceNormalization},
    {"Min", 1, 1, kAny, ""},
    {"Mish", 1, 1, 1, ""},
    {"Mod", 1, 2, 2, "fmod"},
    {"Mul", 7, 2, 2, ""},
    {"Neg", 1, 1, 1, ""},
    {"Not", 1, 1, 1, ""},
    {"OneHot", 1, 3, 3, "axis", ImportOneHot},
    {"Or", 7, 2, 2, ""},
    {"PRelu", 7, 2, 2, ""},
    {"Pad", 2, 1, 4, "mode pads value", ImportPad},
    {"Pow", 7, 2, 2, ""},
    {"RMSNormalization", 1, 2, 2, "axis epsilon stash_type"},
    {"Range", 1, 3, 3, "stash_type", ImportRange},
    {"Reciprocal", 1, 1, 1, ""},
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
    {"Relu", 1, 1, 1, ""},
    {"Reshape", 5, 2, 2, "allowzero"},
    {"Resize", 1, 1, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     ImportResize},
    {"ReverseSequence", 1, 2, 2, "batch_axis time_axis"},
    {"RoiAlign", 1, 3, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     ImportRoiAlign},
    {"Round", 1, 1, 1, ""},
    {"Scatter", 1, 3, 3, "axis", ImportScatter},
    {"ScatterElements", 1, 3, 3, "axis reduction"},
    {"ScatterND", 1, 3, 3, "reduction"},
    {"Selu", 6, 1, 1, "alpha gamma"},
    {"Shape", 1, 1, 1, "end start"},
    {"Shrink", 1, 1, 1, "bias lambd"},
    {"Sigmoid", 1, 1, 1, ""},
    {"Sign", 1, 1, 1, ""},
    {"Sin", 1, 1, 1, ""},
    {"Sinh", 1, 1, 1, ""},
    {"Size", 1, 1, 1, ""},
    {"Slice", 1, 1, 5, "axes ends starts", ImportSlice},
    {"Softmax", 1, 1, 1, "axis", ImportSoftmax},
    {"Softplus", 1, 1, 1, ""},
    {"Softsign", 1, 1, 1, ""},
    {"SpaceToDepth", 1, 1, 1, "blocksize mode", ImportSpaceToDepth},
    {"Split", 2, 1, 2, "axis num_outputs split", ImportSplit},
    {"Sqrt", 1, 1, 1, ""},
    {"Squeeze", 1, 1, 2, "axes", ImportWithAxes},
    {"Sub", 7, 2, 2, ""},
    {"Sum", 1, 1, kAny, ""},
    {"Swish", 1, 1, 1, "alpha", ImportSwish},
    {"Tan", 1, 1, 1, ""},
    {"Tanh", 1, 1, 1, ""},
    {"ThresholdedRelu", 1, 1, 1, "alpha"},
    {"Tile", 6, 2, 2, ""},
    {"TopK", 1, 1, 2, "axis k largest sorted", ImportTopK},
    {"Transpose", 1, 1, 1, "perm"},
    {"Trilu", 1, 1, 2, "upper"},
    {"Unsqueeze", 1, 1, 2, "axes", ImportWithAxes},
    {"Upsample", 7, 1, 2, "mode scales", ImportUpsample},
    {"Where", 1, 3, 3, ""},
    {"Xor", 7, 2, 2, ""},
    {"com.microsoft.FusedConv", 1, 2, 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides",
     ImportFusedConv},
});

}  // namespace

bool Operator::HasAttribute(absl::string_view attribute) const {
  return absl::c_linear_search(absl::StrSplit(attributes, ' '), attribute);
}

absl::Span<const Operator> AllOperators() { return kOperators; }

std::string OperatorName(const NodeProto& node) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

const Operator* FindOperator(const NodeProto& node) {
  const std::string name = OperatorName(node);
  const auto* found = std::ranges::lower_bound(kOperators, name, std::less(), &Operator::name);
  return found != kOperators.end() && found->name == name ? found : nullptr;
}

}  // namespace strop::onnx
