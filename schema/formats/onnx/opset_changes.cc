#include <algorithm>
#include <climits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// The first opset with each meaning.
constexpr int64_t kResizeModesOpset = 11;
constexpr int64_t kNegativeOneHotOpset = 11;
constexpr int64_t kOneAxisSoftmaxOpset = 13;
constexpr int64_t kHalfPixelRoiAlignOpset = 16;
constexpr int64_t kUnevenSplitOpset = 18;
constexpr int64_t kPerChannelGroupNormOpset = 21;
constexpr int64_t kBatchedGemmOpset = 29;

absl::Status SetInputOnce(NodeImport& node, absl::string_view name, size_t input, Tensor value) {
  if (node.input(input) != nullptr) {
    return Invalid(Quoted(name), " is given both as an attribute and as an input");
  }
  node.SetInput(input, node.builder.AddConstant(std::move(value)));
  return absl::OkStatus();
}

// For an attribute that a later opset made an input. An empty list is an absent one.
absl::Status MoveInts(NodeImport& node, absl::string_view name, size_t input) {
  STROP_ASSIGN_OR_RETURN(const Dims values, node.TakeOr<Dims>(name, {}));
  if (values.empty()) return absl::OkStatus();
  return SetInputOnce(node, name, input, Tensor::OfInts(values));
}

// The same for a number, which takes the data's type.
absl::Status MoveFloat(NodeImport& node, absl::string_view name, size_t input) {
  STROP_ASSIGN_OR_RETURN(const std::optional<float> value, node.Take<float>(name));
  if (!value) return absl::OkStatus();
  return SetInputOnce(node, name, input, Tensor::Scalar(node.input(0)->type.element, *value));
}

absl::Status CheckTypeAttribute(const NodeImport& node, absl::string_view name) {
  const auto* number = std::get_if<int64_t>(node.attrs.Find(name));
  return number != nullptr ? ElementType(*number).status() : absl::OkStatus();
}

// Whether `axis` provably holds all the elements from there on.
bool OnlyOnesFollow(const Value& value, int64_t axis) {
  if (value.rank() < 0) return axis == -1;
  const Shape& shape = *value.type.shape;
  return std::all_of(shape.begin() + WrapAxis(axis, value.rank()) + 1, shape.end(),
                     [](const Dim& size) { return size == 1; });
}

// Upsample and the first Resize read at position / scale.
Value* AsymmetricResize(NodeImport& node, Value* data, Value* scales, const char* rounding) {
  node.attrs.Set("coordinate_transformation_mode", "asymmetric");
  node.attrs.Set("nearest_mode", rounding);
  return node.AddWithAttributes(op::kResize, {data, nullptr, scales});
}

// Opset 10's Resize. Its nearest mode rounds down on axes that grow, and up on those that shrink.
absl::Status ImportFirstResize(NodeImport& node) {
  Value* data = node.input(0);
  Value* scales = node.input(1);
  if (scales == nullptr || node.inputs.size() > 2) {
    return Invalid("in opset ", node.opset, " its inputs are the data and the scales");
  }
  bool shrinks = true;
  bool grows = true;
  if (scales->constant && scales->constant.count() <= kMaxRank) {
    const std::vector<double> factors = scales->constant.Load().ToDoubles();
    shrinks = std::ranges::any_of(factors, [](double factor) { return factor < 1; });
    grows = std::ranges::any_of(factors, [](double factor) { return factor > 1; });
  }
  if (!shrinks || node.Says("mode", "linear")) {
    return node.Yield(AsymmetricResize(node, data, scales, "floor"));
  }
  if (!grows) return node.Yield(AsymmetricResize(node, data, scales, "ceil"));
  Decomposer& builder = node.builder;
  Value* one = builder.Scalar(DataType::kF32, 1);
  Value* shrunk = AsymmetricResize(node, data, builder.Add(op::kMin, {scales, one}), "ceil");
  return node.Yield(AsymmetricResize(node, shrunk, builder.Add(op::kMax, {scales, one}), "floor"));
}

}  // namespace

absl::Status ImportBatchNormalization(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t training, node.TakeOr<int64_t>("training_mode", 0));
  // Before training_mode existed, asking for the statistics as outputs meant training.
  if (training != 0 || node.output_count() > 1) {
    return Unsupported("training mode is not supported; export the model for inference");
  }
  node.attrs.Erase("momentum");
  STROP_ASSIGN_OR_RETURN(const int64_t spatial, node.TakeOr<int64_t>("spatial", 1));
  if (spatial != 0 || node.input(1)->rank() == 1) return node.Emit();

  // Each element of a sample has its own statistics, as if it were a channel.
  Decomposer& builder = node.builder;
  std::vector<Value*> flat = {builder.Add(op::kFlatten, {node.input(0)})};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    flat.push_back(builder.Add(op::kReshape, {node.input(i), builder.Ints({-1})}));
  }
  Value* normalized = node.AddWithAttributes(op::kBatchNormalization, flat);
  return node.Yield(builder.ReshapeLike(normalized, node.input(0)));
}

absl::Status ImportBitShift(NodeImport& node) {
  const DataType type = node.input(1)->type.element;
  if (!kSignedTypes.Contains(type)) return node.Emit();
  // A negative distance shifts every bit out, where the graph's operator would shift none.
  Decomposer& builder = node.builder;
  Value* negative = builder.Add(op::kLess, {node.input(1), builder.Scalar(type, 0)});
  Value* width = builder.Scalar(type, static_cast<double>(SizeOf(type) * CHAR_BIT));
  node.SetInput(1, builder.Add(op::kWhere, {negative, width, node.input(1)}));
  return node.Emit();
}

absl::Status ImportCast(NodeImport& node) {
  STROP_RETURN_IF_ERROR(CheckTypeAttribute(node, "to"));
  // These concern only floats of 8 bits.
  node.attrs.Erase("round_mode");
  node.attrs.Erase("saturate");
  return node.Emit(op::kCast);
}

absl::Status ImportClip(NodeImport& node) {
  STROP_RETURN_IF_ERROR(MoveFloat(node, "min", 1));
  STROP_RETURN_IF_ERROR(MoveFloat(node, "max", 2));
  return node.Emit();
}

absl::Status ImportConstantOfShape(NodeImport& node) {
  if (const Constant value = node.TakeTensor("value")) {
    if (value.count() != 1) return Invalid("the value has ", value.count(), " elements, not one");
    node.attrs.Set("value", value.Load());
  }
  return node.Emit();
}

absl::Status ImportEyeLike(NodeImport& node) {
  STROP_RETURN_IF_ERROR(CheckTypeAttribute(node, "dtype"));
  return node.Emit();
}

absl::Status ImportGemm(NodeImport& node) {
  // With beta = 0, C is dropped, so that not even a NaN in it reaches the result.
  const auto* beta = std::get_if<float>(node.attrs.Find("beta"));
  if (beta != nullptr && *beta == 0) node.inputs.resize(2);
  Value* a = node.input(0);
  if (node.opset < kBatchedGemmOpset || a->rank() == 2) return node.Emit(op::kGemm);

  // A has any rank, and all its axes but the last count as rows.
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const int64_t a_transposed, node.TakeOr<int64_t>("transA", 0));
  STROP_ASSIGN_OR_RETURN(const int64_t b_transposed, node.TakeOr<int64_t>("transB", 0));
  if (a_transposed != 0) a = builder.RotateAxes(a, -2, -1);
  const int column_axis = b_transposed != 0 ? 0 : 1;
  Value* shape = builder.Add(
      op::kConcat,
      {builder.Add(op::kShape, {a}, {.end = -1}), builder.SizeOfAxis(node.input(1), column_axis)},
      {.axis = 0});
  const auto as_rows = [&](Value* value) {
    return builder.Add(op::kFlatten, {value}, {.axis = -1});
  };
  Value* c = node.input(2);
  if (c != nullptr && c->rank() != 0 && c->rank() != 1)
    c = as_rows(builder.Add(op::kExpand, {c, shape}));
  node.attrs.Set("transB", b_transposed);
  Value* rows = node.AddWithAttributes(op::kGemm, {as_rows(a), node.input(1), c});
  return node.Yield(builder.Add(op::kReshape, {rows, shape}, {.allowzero = true}));
}

absl::Status ImportGridSample(NodeImport& node) {
  if (node.Says("mode", "bilinear")) node.attrs.Set("mode", "linear");
  if (node.Says("mode", "bicubic")) node.attrs.Set("mode", "cubic");
  return node.Emit();
}

absl::Status ImportGroupNormalization(NodeImport& node) {
  if (node.opset >= kPerChannelGroupNormOpset) return node.Emit();
  // In older opsets the scale and the bias have one number per group.
  STROP_ASSIGN_OR_RETURN(const int64_t groups, node.TakeOr<int64_t>("num_groups", 0));
  if (groups < 1) return Invalid("num_groups is missing or below 1");
  node.attrs.Set("num_groups", groups);
  Decomposer& builder = node.builder;
  Value* channels = builder.SizeOfAxis(node.input(0), 1);
  Value* per_group = builder.Add(op::kDiv, {channels, builder.Ints({groups})});
  for (const size_t i : {1, 2}) {
    Value* column = builder.Add(op::kReshape, {node.input(i), builder.Ints({groups, 1})});
    Value* repeated = builder.Add(op::kExpand, {column, per_group});
    node.SetInput(i, builder.Add(op::kReshape, {repeated, builder.Ints({-1})}));
  }
  return node.Emit();
}

// Before ONNX had it, ONNX Runtime's form gave the result the type of the scale.
absl::Status ImportLayerNormalization(NodeImport& node) {
  const DataType type = node.input(1)->type.element;
  const DataType given = node.input(0)->type.element;
  if (type == given || !IsFloat(type) || !IsFloat(given)) return node.Emit();
  const DataType wide = SizeOf(type) > SizeOf(given) ? type : given;
  for (Value*& input : node.inputs) input = node.builder.Cast(input, wide);
  STROP_RETURN_IF_ERROR(node.Emit());
  node.outputs.front() = node.builder.Cast(node.outputs.front(), type);
  return absl::OkStatus();
}

absl::Status ImportOneHot(NodeImport& node) {
  if (node.opset >= kNegativeOneHotOpset) return node.Emit();
  // In older opsets a negative index selects nothing, as an index equal to the depth still does.
  Decomposer& builder = node.builder;
  const CastParams to_int64{.to = DataType::kI64};
  Value* indices = builder.Add(op::kCast, {node.input(0)}, to_int64);
  Value* depth = builder.Add(op::kSqueeze, {builder.Add(op::kCast, {node.input(1)}, to_int64)});
  Value* negative = builder.Add(op::kLess, {indices, builder.Scalar(DataType::kI64, 0)});
  node.SetInput(0, builder.Add(op::kWhere, {negative, depth, indices}));
  return node.Emit();
}

absl::Status ImportPad(NodeImport& node) {
  STROP_RETURN_IF_ERROR(MoveInts(node, "pads", 1));
  STROP_RETURN_IF_ERROR(MoveFloat(node, "value", 2));
  return node.Emit();
}

absl::Status ImportRange(NodeImport& node) {
  // stash_type can be ignored: each element is computed on its own, so no rounding error adds up.
  node.attrs.Erase("stash_type");
  return node.Emit();
}

absl::Status ImportResize(NodeImport& node) {
  if (node.opset < kResizeModesOpset) return ImportFirstResize(node);
  // roi and scales could not be omitted at first, so exporters pass empty tensors.
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.input(i) != nullptr && node.input(i)->dims() == Dims{0}) node.SetInput(i, nullptr);
  }
  if (!node.Says("coordinate_transformation_mode", "tf_crop_and_resize")) node.SetInput(1, nullptr);
  return node.Emit();
}

absl::Status ImportRoiAlign(NodeImport& node) {
  if (node.opset < kHalfPixelRoiAlignOpset && !node.attrs.Has("coordinate_transformation_mode")) {
    node.attrs.Set("coordinate_transformation_mode", "output_half_pixel");
  }
  return node.Emit();
}

absl::Status ImportSlice(NodeImport& node) {
  STROP_RETURN_IF_ERROR(MoveInts(node, "starts", 1));
  STROP_RETURN_IF_ERROR(MoveInts(node, "ends", 2));
  STROP_RETURN_IF_ERROR(MoveInts(node, "axes", 3));
  return node.Emit();
}

// Also LogSoftmax and Hardmax.
absl::Status ImportSoftmax(NodeImport& node) {
  if (node.opset >= kOneAxisSoftmaxOpset) return node.Emit();
  // Older opsets normalize the axis and all later ones together.
  STROP_ASSIGN_OR_RETURN(const int64_t axis, node.TakeOr<int64_t>("axis", 1));
  Value* data = node.input(0);
  if (data->rank() >= 0) STROP_RETURN_IF_ERROR(CheckAxis(axis, data->rank()).status());
  node.attrs.Set("axis", axis);
  if (OnlyOnesFollow(*data, axis)) return node.Emit();
  Decomposer& builder = node.builder;
  Value* rows = builder.Add(op::kFlatten, {data}, {.axis = axis});
  Value* normalized = builder.AddNamed(1, node.proto.op_type, {rows}, {{"axis", 1}}).front();
  return node.Yield(builder.ReshapeLike(normalized, data));
}

absl::Status ImportSpaceToDepth(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const auto mode, node.TakeOr<std::string>("mode", "DCR"));
  if (mode == "DCR") return node.Emit();
  if (mode != "CRD") return Unsupported("mode is ", Quoted(mode), ", not one of DCR, CRD");
  // The graph's operator has the DCR order. CRD has the channel before the position in the block.
  Decomposer& builder = node.builder;
  Value* stacked = node.AddWithAttributes(op::kSpaceToDepth, {node.input(0)});
  STROP_ASSIGN_OR_RETURN(const int64_t block, node.TakeOr<int64_t>("blocksize", 0));
  Value* shape = builder.Add(
      op::kConcat,
      {builder.SizeOfAxis(stacked, 0), builder.Ints({block, block}),
       builder.SizeOfAxis(node.input(0), 1), builder.Add(op::kShape, {stacked}, {.start = 2})},
      {.axis = 0});
  Value* split = builder.Add(op::kReshape, {stacked, shape}, {.allowzero = true});
  return node.Yield(builder.ReshapeLike(builder.Transpose(split, {0, 3, 1, 2, 4, 5}), stacked));
}

absl::Status ImportSplit(NodeImport& node) {
  STROP_RETURN_IF_ERROR(MoveInts(node, "split", 1));
  // Omitted outputs still count as parts of the split.
  const int parts = static_cast<int>(node.proto.outputs.size());
  const bool equal_parts = node.input(1) == nullptr && !node.attrs.Has("num_outputs");
  if (equal_parts) node.attrs.Set("num_outputs", parts);
  node.outputs = node.builder.AddNamed(parts, op::kSplit.name(), node.inputs, node.attrs);
  const std::optional<Dims> first = node.outputs.front()->dims();
  const std::optional<Dims> last = node.outputs.back()->dims();
  if (equal_parts && node.opset < kUnevenSplitOpset && first && last && *first != *last) {
    return Invalid("the input, ", ToString(node.input(0)->type), ", does not split into ", parts,
                   " equal parts");
  }
  return absl::OkStatus();
}

absl::Status ImportTopK(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const std::optional<int64_t> k, node.Take<int64_t>("k"));
  if (k) STROP_RETURN_IF_ERROR(SetInputOnce(node, "k", 1, Tensor::OfInts({*k})));
  node.outputs = node.builder.AddNamed(2, op::kTopK.name(), node.inputs, node.attrs);
  return absl::OkStatus();
}

absl::Status ImportUpsample(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const auto scales, node.Take<std::vector<float>>("scales"));
  if (scales) {
    STROP_RETURN_IF_ERROR(
        SetInputOnce(node, "scales", 1, Tensor::Of({std::ssize(*scales)}, *scales)));
  }
  if (node.input(1) == nullptr) return Invalid("the scales are missing");
  return node.Yield(AsymmetricResize(node, node.input(0), node.input(1), "floor"));
}

// Reductions, Squeeze and Unsqueeze.
absl::Status ImportWithAxes(NodeImport& node) {
  STROP_RETURN_IF_ERROR(MoveInts(node, "axes", 1));
  return node.Emit();
}

}  // namespace strop::onnx
