// Quantizing and dequantizing. The graph's operators have no axis or blocks: their scales
// broadcast.
#include <algorithm>
#include <climits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/quantized/dynamic.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// From here on QuantizeLinear names the type of its division.
constexpr int64_t kPrecisionOpset = 23;

// Gives QuantizeLinear's scale the type that its division has.
absl::Status CastToPrecision(NodeImport& node) {
  const DataType scale = node.input(1)->type.element;
  const bool follows_scale = node.opset >= kPrecisionOpset && IsFloat(scale);
  STROP_ASSIGN_OR_RETURN(const DataType type,
                         node.TakeType("precision", follows_scale ? scale : DataType::kF32));
  if (!IsFloat(type)) return Invalid("precision is ", NameOf(type), ", not a float type");
  node.SetInput(1, node.builder.Cast(node.input(1), type));
  return absl::OkStatus();
}

// The graph's operator, for a scale and a zero point that broadcast against the data.
Value* AddScaling(NodeImport& node, std::vector<Value*> inputs) {
  Decomposer& builder = node.builder;
  const DataType type = inputs[1]->type.element;
  const bool quantizes = node.proto.op_type == "QuantizeLinear";
  if (quantizes && type != DataType::kF32) {
    // The graph's operator divides in float32, and only a Cast is sure to round to 16 bits.
    const DataType wide = type == DataType::kF64 ? type : DataType::kF32;
    Value* x = builder.Cast(builder.Cast(inputs[0], type), wide);
    Value* steps = builder.Add(op::kDiv, {x, builder.Cast(inputs[1], wide)});
    inputs[0] = type == wide ? builder.Add(op::kRound, {steps}) : builder.Cast(steps, type);
    inputs[1] = builder.Scalar(DataType::kF32, 1);
  }
  return builder.Add(quantizes ? op::kQuantizeLinear : op::kDequantizeLinear, std::move(inputs));
}

// Null unless the node dequantizes a constant matrix, which can then stay packed.
Value* DequantizePackedMatrix(NodeImport& node, int64_t axis, int64_t block) {
  Decomposer& builder = node.builder;
  const Constant& numbers = node.input(0)->constant;
  if (node.proto.op_type == "QuantizeLinear" || !numbers || numbers.dims().size() != 2 ||
      numbers.count() == 0 || !kByteTypes.Contains(numbers.type())) {
    return nullptr;
  }
  const BlockFormat format{.bits = node.narrow_input_bits != 0 ? node.narrow_input_bits : CHAR_BIT,
                           .block_size = std::min(block, numbers.dims()[axis]),
                           .depth = numbers.dims()[axis],
                           .is_signed = numbers.type() == DataType::kI8};
  Dims blocks = numbers.dims();
  blocks[axis] = format.blocks();
  Value* scales = node.input(1);
  Value* zero_points = node.input(2);
  if (scales->dims() != blocks || !IsFloat(scales->type.element) ||
      (zero_points != nullptr &&
       (zero_points->dims() != blocks || zero_points->type.element != numbers.type()))) {
    return nullptr;
  }
  if (zero_points == nullptr && !format.is_signed) {
    zero_points = builder.AddConstant(Tensor::Zeros(numbers.type(), blocks));
  }
  const Dims order = {1 - axis, axis};
  Value* matrix =
      builder.Add(op::kBlockDequantize,
                  {nullptr, builder.AddConstant(PackedRows(numbers, format.bits, axis == 0)),
                   nullptr, nullptr, builder.Transpose(scales, order),
                   zero_points != nullptr ? builder.Transpose(zero_points, order) : nullptr},
                  {format});
  return builder.Cast(builder.Transpose(matrix, order), scales->type.element);
}

absl::StatusOr<Value*> ScaleAsNodeSays(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, node.TakeOr<int64_t>("axis", 1));
  STROP_ASSIGN_OR_RETURN(const int64_t block, node.TakeOr<int64_t>("block_size", 0));
  if (block < 0) return Invalid("block_size is negative");
  if (block > 0) return ScaleInBlocks(node, axis, block);
  std::vector<Value*> inputs = node.inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    STROP_ASSIGN_OR_RETURN(inputs[i], AlongAxis(node.builder, inputs[i], inputs[0], axis));
  }
  return AddScaling(node, inputs);
}

}  // namespace

absl::StatusOr<Value*> ScaleInBlocks(NodeImport& node, int64_t axis, int64_t block) {
  Decomposer& builder = node.builder;
  Value* x = node.input(0);
  std::optional<Shape> blocks = x->type.shape;
  if (blocks) {
    STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, x->rank()));
    (*blocks)[axis] = CeilDivide((*blocks)[axis], block);
  }
  if (Value* matrix = DequantizePackedMatrix(node, axis, block)) return matrix;
  const std::optional<Dims> dims = x->dims();
  // Whole blocks get an axis of their own, so that no scale is repeated.
  const bool whole = dims && (*dims)[axis] % block == 0 && ElementCount(*dims) > 0;
  std::vector<Value*> inputs = node.inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (IsSingle(inputs[i])) {
      inputs[i] = builder.AsScalar(inputs[i]);
      continue;
    }
    if (blocks && inputs[i]->type.shape) {
      STROP_RETURN_IF_ERROR(
          CheckShape(*inputs[i]->type.shape, *blocks, i == 1 ? "the scale" : "the zero point"));
    }
    if (whole) {
      inputs[i] = builder.Unsqueeze(inputs[i], {axis + 1});
    } else {
      Value* places = builder.Iota(builder.SizeOfAxis(x, axis));
      Value* indices = builder.Add(op::kDiv, {places, builder.Ints({block})});
      inputs[i] = builder.Add(op::kGather, {inputs[i], indices}, {.axis = axis});
    }
  }
  if (!whole) return AddScaling(node, inputs);
  Dims split = *dims;
  split[axis] /= block;
  split.insert(split.begin() + axis + 1, block);
  inputs[0] = builder.Reshape(x, split);
  return builder.Reshape(AddScaling(node, inputs), *dims);
}

absl::StatusOr<Value*> AlongAxis(Decomposer& builder, Value* numbers, Value* data, int64_t axis) {
  if (numbers == nullptr || numbers->rank() == 0) return numbers;
  if (IsSingle(numbers)) return builder.AsScalar(numbers);
  if (numbers->rank() > 1) {
    return Invalid("a scale or zero point is ", ToString(numbers->type), ", not a vector");
  }
  if (data->rank() < 0) {
    Value* rank = builder.Add(op::kShape, {builder.Add(op::kShape, {data})});
    Value* place = builder.Add(op::kMod, {builder.Ints({axis}), rank});
    Value* is_axis = builder.Add(op::kEqual, {builder.Iota(rank), place});
    return builder.ReshapeTo(
        numbers, {builder.Add(op::kWhere, {is_axis, builder.Ints({-1}), builder.Ints({1})})});
  }
  STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, data->rank()));
  Dims dims(data->rank() - axis, 1);
  dims.front() = numbers->constant ? numbers->constant.count() : -1;
  return builder.Reshape(numbers, dims);
}

absl::Status ImportDequantizeLinear(NodeImport& node) {
  const DataType scale_type = node.input(1)->type.element;
  STROP_ASSIGN_OR_RETURN(const DataType type, node.TakeType("output_dtype", scale_type));
  if (!IsFloat(type)) return Invalid("output_dtype is ", NameOf(type), ", not a float type");
  // Only the product is rounded to the output's type, which may be too narrow for the scale.
  if (type != scale_type) node.SetInput(1, node.builder.Cast(node.input(1), DataType::kF32));
  STROP_ASSIGN_OR_RETURN(Value * real, ScaleAsNodeSays(node));
  return node.Yield(node.builder.Cast(real, type));
}

absl::Status ImportQuantizeLinear(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_RETURN_IF_ERROR(CastToPrecision(node));
  STROP_ASSIGN_OR_RETURN(const int64_t asked, node.TakeOr<int64_t>("output_dtype", 0));
  int bits = node.narrow_input_bits;
  DataType type = node.input(2) != nullptr ? node.input(2)->type.element : DataType::kU8;
  if (asked != 0) {
    STROP_ASSIGN_OR_RETURN(type, StoredType(asked));
    if (node.input(2) != nullptr &&
        (node.input(2)->type.element != type || bits != NarrowBits(asked))) {
      return Invalid("output_dtype is not the type of the zero point");
    }
    bits = NarrowBits(asked);
  }
  if (node.input(2) == nullptr) node.SetInput(2, builder.Scalar(type, 0));
  STROP_ASSIGN_OR_RETURN(Value * stored, ScaleAsNodeSays(node));
  if (bits == 0) return node.Yield(stored);
  node.narrow_output_bits = bits;
  const int lowest = type == DataType::kI8 ? -(1 << (bits - 1)) : 0;
  return node.Yield(builder.Add(op::kClip, {stored, builder.Like(stored, lowest),
                                            builder.Like(stored, lowest + (1 << bits) - 1)}));
}

std::vector<Value*> QuantizeByRange(Decomposer& builder, Value* x) {
  std::vector<Value*> outputs =
      builder.AddWithOutputs(3, op::kDynamicQuantizeLinear, {builder.Widened(x)});
  outputs[1] = builder.Cast(outputs[1], x->type.element);
  return outputs;
}

absl::Status ImportDynamicQuantizeLinear(NodeImport& node) {
  node.outputs = QuantizeByRange(node.builder, node.input(0));
  return absl::OkStatus();
}

}  // namespace strop::onnx
