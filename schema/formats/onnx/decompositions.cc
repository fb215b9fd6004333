#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

constexpr int64_t kBoolMaskOpset = 10;
// After the batch and the channels.
constexpr int64_t kFirstSpatialAxis = 2;

absl::StatusOr<Value*> ReduceSpatially(Decomposer& builder, const Op<ReduceParams>& op,
                                       Value* data) {
  if (data->rank() < 0) {
    Value* rank = builder.Add(op::kSize, {builder.Add(op::kShape, {data})});
    Value* axes = builder.Add(op::kRange, {builder.Scalar(DataType::kI64, kFirstSpatialAxis), rank,
                                           builder.Scalar(DataType::kI64, 1)});
    return builder.Add(op, {data, axes}, {.noop_with_empty_axes = true});
  }
  if (data->rank() <= kFirstSpatialAxis) {
    return Invalid("the input is ", ToString(data->type), ", which has no spatial axis");
  }
  const Dims axes = AllAxes(data->rank());
  return builder.Add(op, {data, builder.Ints(DimSpan(axes).subspan(kFirstSpatialAxis))});
}

absl::Status ImportGlobalPool(NodeImport& node, const Op<ReduceParams>& reduction) {
  STROP_ASSIGN_OR_RETURN(Value * pooled, ReduceSpatially(node.builder, reduction, node.input(0)));
  return node.Yield(pooled);
}

struct FusableActivation {
  OpId op;
  // Of the attributes, or for Clip the inputs, in the order in which the node lists their values.
  absl::string_view parameters;
};

constexpr auto kFusableActivations = std::to_array<FusableActivation>({
    {op::kClip, "min max"},
    {op::kElu, "alpha"},
    {op::kHardSigmoid, "alpha beta"},
    {op::kHardSwish, ""},
    {op::kLeakyRelu, "alpha"},
    {op::kRelu, ""},
    {op::kSelu, "alpha gamma"},
    {op::kSigmoid, ""},
    {op::kSoftplus, ""},
    {op::kSoftsign, ""},
    {op::kTanh, ""},
    {op::kThresholdedRelu, "alpha"},
});

absl::StatusOr<Value*> FusedActivation(Decomposer& builder, Value* x, const std::string& name,
                                       const std::vector<float>& params) {
  if (name.empty()) return x;
  const auto* known = std::ranges::find_if(
      kFusableActivations, [&](const FusableActivation& each) { return each.op.name() == name; });
  if (known == kFusableActivations.end()) {
    return Unsupported("the activation ", Quoted(name), " is not supported");
  }
  const std::vector<absl::string_view> names =
      absl::StrSplit(known->parameters, ' ', absl::SkipEmpty());
  if (!names.empty() && params.size() != names.size()) {
    return Invalid("activation_params has ", params.size(), " numbers, and ", name, " takes ",
                   names.size());
  }
  if (known->op == op::kClip) {
    const DataType type = x->type.element;
    return builder.Add(op::kClip,
                       {x, builder.Scalar(type, params[0]), builder.Scalar(type, params[1])});
  }
  Attributes attrs;
  for (size_t i = 0; i < names.size(); ++i) attrs.Set(names[i], params[i]);
  return builder.AddNamed(1, name, {x}, std::move(attrs)).front();
}

absl::StatusOr<Tensor> ConstantValue(const Attribute& value) {
  if (const auto* real = std::get_if<float>(&value)) return Tensor::Of<float>({}, {*real});
  if (const auto* integer = std::get_if<int64_t>(&value))
    return Tensor::Of<int64_t>({}, {*integer});
  if (const auto* integers = std::get_if<Dims>(&value)) return Tensor::OfInts(*integers);
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    return Tensor::Of({std::ssize(*reals)}, *reals);
  }
  return Unsupported("the element type string is not supported");
}

}  // namespace

absl::Status ImportCastLike(NodeImport& node) {
  node.attrs.Set("to", static_cast<int64_t>(node.input(1)->type.element));
  node.inputs.resize(1);
  return ImportCast(node);
}

absl::Status ImportConstant(NodeImport& node) {
  const auto count = std::distance(node.attrs.begin(), node.attrs.end());
  if (count != 1) return Invalid("it has ", count, " values, and needs one");
  if (!node.tensors.empty()) {
    return node.Yield(node.builder.AddConstant(node.tensors.begin()->second));
  }
  STROP_ASSIGN_OR_RETURN(Tensor value, ConstantValue(node.attrs.begin()->second));
  return node.Yield(node.builder.AddConstant(std::move(value)));
}

absl::Status ImportDropout(NodeImport& node) {
  if (const Value* training = node.input(2)) {
    const Constant& flag = training->constant;
    if (!flag || flag.count() != 1 || flag.Load().Read<double>()[0] != 0) {
      return Unsupported("training mode is not supported: training_mode must be a constant false");
    }
  }
  Decomposer& builder = node.builder;
  Value* data = node.input(0);
  node.outputs = {builder.Add(op::kIdentity, {data})};
  if (node.output_count() > 1) {
    const DataType type = node.opset < kBoolMaskOpset ? data->type.element : DataType::kBool;
    node.outputs.push_back(
        builder.Add(op::kExpand, {builder.Scalar(type, 1), builder.Add(op::kShape, {data})}));
  }
  return absl::OkStatus();
}

// activation(Conv(X, W, B) + Z). The optimizer fuses it again.
absl::Status ImportFusedConv(NodeImport& node) {
  constexpr size_t kAddendInput = 3;
  STROP_ASSIGN_OR_RETURN(const auto activation, node.TakeOr<std::string>("activation", ""));
  STROP_ASSIGN_OR_RETURN(const auto params,
                         node.TakeOr<std::vector<float>>("activation_params", {}));
  Value* addend = node.input(kAddendInput);
  node.inputs.resize(kAddendInput);
  Value* sum = node.AddWithAttributes(op::kConv, node.inputs);
  if (addend != nullptr) sum = node.builder.Add(op::kAdd, {sum, addend});
  STROP_ASSIGN_OR_RETURN(Value * result, FusedActivation(node.builder, sum, activation, params));
  return node.Yield(result);
}

absl::Status ImportFusedGemm(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const auto activation, node.TakeOr<std::string>("activation", ""));
  std::vector<float> params;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    STROP_ASSIGN_OR_RETURN(const std::optional<float> param, node.Take<float>(name));
    if (param) params.push_back(*param);
  }
  STROP_RETURN_IF_ERROR(ImportGemm(node));
  STROP_ASSIGN_OR_RETURN(Value * result,
                         FusedActivation(node.builder, node.outputs[0], activation, params));
  return node.Yield(result);
}

absl::Status ImportGlobalAveragePool(NodeImport& node) {
  return ImportGlobalPool(node, op::kReduceMean);
}

absl::Status ImportGlobalLpPool(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t p, node.TakeOr<int64_t>("p", 2));
  if (p < 1) return Invalid("p is ", p, ", below 1");
  if (p <= 2) return ImportGlobalPool(node, p == 1 ? op::kReduceL1 : op::kReduceL2);
  Decomposer& builder = node.builder;
  Value* x = builder.Widened(node.input(0));
  const auto exponent = static_cast<double>(p);
  Value* powers = builder.Add(op::kPow, {x, builder.Like(x, exponent)});
  STROP_ASSIGN_OR_RETURN(Value * sum, ReduceSpatially(builder, op::kReduceL1, powers));
  Value* root = builder.Add(op::kPow, {sum, builder.Like(x, 1 / exponent)});
  return node.Yield(builder.Cast(root, node.input(0)->type.element));
}

absl::Status ImportGlobalMaxPool(NodeImport& node) {
  return ImportGlobalPool(node, op::kReduceMax);
}

// (x - mean) / (deviation + epsilon)
absl::Status ImportMeanVarianceNormalization(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const float epsilon, node.TakeOr<float>("epsilon", 1e-9F));
  STROP_ASSIGN_OR_RETURN(const Dims axis_list, node.TakeOr<Dims>("axes", {0, 2, 3}));
  Decomposer& builder = node.builder;
  Value* x = builder.Widened(node.input(0));
  Value* axes = builder.Ints(axis_list);
  Value* centred = builder.Add(op::kSub, {x, builder.Add(op::kReduceMean, {x, axes})});
  Value* variance = builder.Add(op::kReduceMean, {builder.Add(op::kMul, {centred, centred}), axes});
  Value* divisor =
      builder.Add(op::kAdd, {builder.Add(op::kSqrt, {variance}), builder.Like(x, epsilon)});
  return node.Yield(
      builder.Cast(builder.Add(op::kDiv, {centred, divisor}), node.input(0)->type.element));
}

// RandomNormal and RandomUniform.
absl::Status ImportRandom(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<Dims> dims, node.Take<Dims>("shape"));
  if (!dims) return Invalid("the attribute 'shape' is missing");
  node.SetInput(0, node.builder.Add(op::kConstantOfShape, {node.builder.Ints(*dims)}));
  return node.proto.op_type == "RandomNormal" ? node.Emit(op::kRandomNormalLike)
                                              : node.Emit(op::kRandomUniformLike);
}

absl::Status ImportScatter(NodeImport& node) { return node.Emit(op::kScatterElements); }

// x * sigmoid(alpha * x)
absl::Status ImportSwish(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const float alpha, node.TakeOr<float>("alpha", 1));
  Decomposer& builder = node.builder;
  Value* x = alpha == 1 ? node.input(0) : builder.Widened(node.input(0));
  Value* scaled = alpha == 1 ? x : builder.Add(op::kMul, {x, builder.Like(x, alpha)});
  Value* y = builder.Add(op::kMul, {x, builder.Add(op::kSigmoid, {scaled})});
  return node.Yield(builder.Cast(y, node.input(0)->type.element));
}

}  // namespace strop::onnx
