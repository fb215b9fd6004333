#include "schema/formats/tflite/ops/block_weights.h"

#include <algorithm>
#include <climits>

#include "schema/formats/tflite/newer_fields.h"
#include "schema/formats/tflite/tensors.h"
#include "schema/ops/quantized/blocks.h"

namespace strop::tflite {
namespace {

struct BlockOperands {
  std::vector<Value*> InputsWith(Value* first, Value* bias) const {
    return {first, weights, bias, nullptr, scales, zero_points};
  }

  BlockFormat format;
  Value* weights = nullptr;
  Value* scales = nullptr;
  Value* zero_points = nullptr;
};

// A constant with one number for each block. `what` is, say, "scales".
absl::StatusOr<Value*> NumbersPerBlock(Operator& op, int64_t index, const Dims& dims,
                                       absl::string_view what) {
  const wire::Tensor* tensor = ItemAt(op.subgraph().tensors(), index);
  if (tensor == nullptr) return WithContext(NoSuch("tensor", index), what);
  STROP_ASSIGN_OR_RETURN(const Constant numbers, op.scope().import().SharedConstant(*tensor));
  if (!numbers || numbers.count() != ElementCount(dims)) {
    return Invalid("the ", what, " of its weights are not a constant of ", ElementCount(dims),
                   " numbers");
  }
  return op.AddConstant(numbers.Reshaped(dims));
}

absl::Status ReadBlockScheme(Operator& op, const wire::Blockwise& scheme, int64_t rows,
                             BlockOperands& operands) {
  STROP_RETURN_IF_ERROR(RefuseNewerFields(scheme));
  BlockFormat& format = operands.format;
  const Dims shape = Items(scheme.block_shape());
  if (!shape.empty() && (shape.size() != 2 || shape[0] != 1)) {
    return Unsupported("the blocks of its weights are ", ToString(shape), ", not parts of a row");
  }
  format.block_size = shape.empty() ? scheme.block_size() : shape[1];
  if (format.block_size <= 0) return Invalid("its weights have blocks of ", format.block_size);
  const Dims dims = {rows, format.blocks()};
  STROP_ASSIGN_OR_RETURN(operands.scales, NumbersPerBlock(op, scheme.scales(), dims, "scales"));
  // For no zero points, converters write -1, or leave the field at 0.
  if (scheme.zero_points() <= 0) return absl::OkStatus();
  STROP_ASSIGN_OR_RETURN(Value * zero_points,
                         NumbersPerBlock(op, scheme.zero_points(), dims, "zero points"));
  operands.zero_points = zero_points->type.element == DataType::kI8
                             ? zero_points
                             : op.Cast(zero_points, DataType::kF32);
  return absl::OkStatus();
}

absl::StatusOr<BlockOperands> ReadBlockOperands(Operator& op, size_t input) {
  const wire::Tensor& tensor = op.StoredInput(input);
  const Constant& numbers = op.input(input)->constant;
  if (!numbers || numbers.type() != DataType::kI8 || numbers.dims().size() != 2 ||
      numbers.count() == 0) {
    return Unsupported("blockwise weights must be a constant matrix of int2, int4 or int8");
  }
  const int64_t rows = numbers.dims()[0];
  const int64_t depth = numbers.dims()[1];
  const int bits = PackedBits(tensor.type()) != 0 ? PackedBits(tensor.type()) : CHAR_BIT;
  BlockOperands operands{{.bits = bits, .block_size = depth, .depth = depth, .is_signed = true}};
  if (const wire::Blockwise* scheme = BlockSchemeOf(tensor)) {
    STROP_RETURN_IF_ERROR(ReadBlockScheme(op, *scheme, rows, operands));
  } else {
    std::vector<float> scales = op.scaling(input)->scales;
    scales.resize(rows, scales.front());
    operands.scales = op.AddConstant(Tensor::Of({rows, 1}, scales));
  }
  // The file's own bytes serve, if it has them here and each row starts on one.
  Constant packed;
  if (depth * bits % CHAR_BIT == 0 && numbers.dims() == SuggestedDims(tensor)) {
    STROP_ASSIGN_OR_RETURN(
        packed, op.scope().import().SharedBytes(tensor, {rows, depth * bits / CHAR_BIT}));
  }
  operands.weights = op.AddConstant(packed ? packed : PackedRows(numbers, bits, false));
  return operands;
}

}  // namespace

bool HasBlockWeights(const Operator& op, size_t input) {
  const wire::Tensor& tensor = op.StoredInput(input);
  if (BlockSchemeOf(tensor) != nullptr) return true;
  const Constant& numbers = op.input(input)->constant;
  const std::optional<Scaling> scaling = op.scaling(input);
  return PackedBits(tensor.type()) != 0 && numbers && numbers.type() == DataType::kI8 &&
         numbers.dims().size() == 2 && numbers.count() > 0 && scaling &&
         (scaling->dims.empty() || scaling->dims == Dims{numbers.dims()[0], 1}) &&
         std::ranges::all_of(scaling->zero_points, [](int64_t point) { return point == 0; });
}

absl::StatusOr<Value*> DequantizeBlocks(Operator& op, size_t input, Value* indices) {
  STROP_ASSIGN_OR_RETURN(const BlockOperands operands, ReadBlockOperands(op, input));
  return op.Add(op::kBlockDequantize, operands.InputsWith(indices, nullptr), {operands.format});
}

absl::StatusOr<Value*> DenseOfBlocks(Operator& op, Value* x, size_t input, Value* bias,
                                     bool asymmetric) {
  using enum InputQuantization;
  STROP_ASSIGN_OR_RETURN(const BlockOperands operands, ReadBlockOperands(op, input));
  // With blocks, LiteRT ignores the option. It has no kernel for blocks of int8.
  const bool has_blocks = BlockSchemeOf(op.StoredInput(input)) != nullptr;
  const InputQuantization rounding = operands.format.bits == CHAR_BIT ? kBlocks
                                     : has_blocks || asymmetric       ? kRowsAsymmetric
                                                                      : kRows;
  return op.Add(op::kBlockMatMul, operands.InputsWith(x, bias),
                {.format = operands.format, .input_quantization = rounding});
}

}  // namespace strop::tflite
