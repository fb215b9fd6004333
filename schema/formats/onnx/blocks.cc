// ONNX Runtime's operators on block-quantized weights.
#include "schema/ops/quantized/blocks.h"

#include <climits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

// The `accuracy_level` at which the input may be rounded to int8.
constexpr int64_t kInt8Accuracy = 4;

absl::StatusOr<int> TakeBits(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t bits, node.TakeOr<int64_t>("bits", 4));
  if (bits == 2 || bits == 4 || bits == CHAR_BIT) return static_cast<int>(bits);
  return Unsupported("bits is ", bits, ", not 2, 4 or 8");
}

// An input as a matrix of packed bytes, each of whose rows has `columns` numbers of `bits` bits.
absl::StatusOr<Value*> PackedInput(NodeImport& node, int input, int bits, int64_t rows,
                                   int64_t columns) {
  Value* packed = node.input(input);
  STROP_RETURN_IF_ERROR(CheckDims(DataType::kU8, {rows, columns}));
  const Dims dims = {rows, CeilDivide(columns * bits, int64_t{CHAR_BIT})};
  if (packed->type.element != DataType::kU8 ||
      (packed->dims() && ElementCount(*packed->dims()) != ElementCount(dims))) {
    return Invalid("input ", input, " is ", ToString(packed->type), ", not ", ElementCount(dims),
                   " bytes");
  }
  return node.builder.Reshape(packed, dims);
}

// The same with a byte for each number, in the shape `dims`. A row is its last axis.
absl::StatusOr<Value*> UnpackedInput(NodeImport& node, int input, int bits, const Dims& dims) {
  STROP_RETURN_IF_ERROR(CheckDims(DataType::kU8, dims));
  const int64_t rows = ElementCount(DimSpan(dims).first(dims.size() - 1));
  STROP_ASSIGN_OR_RETURN(Value * packed, PackedInput(node, input, bits, rows, dims.back()));
  if (bits == CHAR_BIT) return node.builder.Reshape(packed, dims);
  if (!packed->constant) return Unsupported("input ", input, " must be a constant");
  return node.builder.AddConstant(
      Unpacked(packed->constant, DataType::kU8, bits, rows, dims.back()).Reshaped(dims));
}

// GatherBlockQuantized's table in real numbers, if it is given as bytes. Several numbers may share
// a byte, along the last axis.
absl::StatusOr<Value*> DequantizeByteTable(NodeImport& node, int64_t axis, int64_t block) {
  enum : uint8_t { kData, kIndices, kScales, kZeroPoints };
  STROP_ASSIGN_OR_RETURN(const int bits, TakeBits(node));
  Value* data = node.input(kData);
  Value* scales = node.input(kScales);
  std::optional<Dims> dims = data->dims();
  const std::optional<Dims> blocks = scales->dims();
  if (!dims || !blocks || blocks->size() != dims->size()) {
    return Unsupported("the data and the scales need fixed shapes of one rank");
  }
  dims->back() *= CHAR_BIT / bits;
  Value* zero_points = nullptr;
  if (node.input(kZeroPoints) != nullptr) {
    STROP_ASSIGN_OR_RETURN(zero_points, UnpackedInput(node, kZeroPoints, bits, *blocks));
  }
  if (dims->size() == 2 && axis == 1) {
    return node.builder.Add(op::kBlockDequantize,
                            {nullptr, data, nullptr, nullptr, scales, zero_points},
                            {.format = {.bits = bits, .block_size = block, .depth = dims->back()}});
  }
  STROP_ASSIGN_OR_RETURN(data, UnpackedInput(node, kData, bits, *dims));
  node.inputs = {data, scales,
                 zero_points != nullptr ? zero_points : node.builder.Like(data, 1 << (bits - 1))};
  return ScaleInBlocks(node, axis, block);
}

}  // namespace

absl::Status ImportMatMulNBits(NodeImport& node) {
  enum : uint8_t { kA, kB, kScales, kZeroPoints, kGroups, kBias };
  if (node.input(kGroups) != nullptr) return Unsupported("the input g_idx is not supported");
  BlockMatMulParams params;
  BlockFormat& format = params.format;
  STROP_ASSIGN_OR_RETURN(format.depth, node.CountOf("K"));
  STROP_ASSIGN_OR_RETURN(const int64_t n, node.CountOf("N"));
  STROP_ASSIGN_OR_RETURN(format.block_size, node.CountOf("block_size"));
  STROP_ASSIGN_OR_RETURN(const int bits, TakeBits(node));
  STROP_ASSIGN_OR_RETURN(const int64_t accuracy, node.TakeOr<int64_t>("accuracy_level", 0));
  format.bits = bits;
  if (accuracy == kInt8Accuracy) params.input_quantization = InputQuantization::kBlocks;
  if (format.block_size * bits % CHAR_BIT != 0) {
    return Invalid("a block of ", format.block_size, " does not fill whole bytes");
  }

  Decomposer& builder = node.builder;
  const Dims per_block = {n, format.blocks()};
  STROP_ASSIGN_OR_RETURN(Value * weights,
                         PackedInput(node, kB, bits, n, format.blocks() * format.block_size));
  Value* zero_points = node.input(kZeroPoints);
  if (zero_points != nullptr && IsFloat(zero_points->type.element)) {
    zero_points = builder.Reshape(zero_points, per_block);
  } else if (zero_points != nullptr) {
    STROP_ASSIGN_OR_RETURN(zero_points, UnpackedInput(node, kZeroPoints, bits, per_block));
  }
  Value* x = node.input(kA);
  Value* y = builder.Add(op::kBlockMatMul,
                         {builder.Widened(x), weights, builder.Widened(node.input(kBias)), nullptr,
                          builder.Reshape(node.input(kScales), per_block), zero_points},
                         params);
  return node.Yield(builder.Cast(y, x->type.element));
}

// A pass joins the Gather to the table's BlockDequantize. An index out of range gives zeros.
absl::Status ImportGatherBlockQuantized(NodeImport& node) {
  Decomposer& builder = node.builder;
  Value* data = node.input(0);
  Value* indices = node.input(1);
  const DataType type = node.input(2)->type.element;
  STROP_RETURN_IF_ERROR(CheckRank(data, "the data", 1, kMaxRank));
  STROP_ASSIGN_OR_RETURN(int64_t axis, node.TakeOr<int64_t>("gather_axis", 0));
  STROP_ASSIGN_OR_RETURN(axis, CheckAxis(axis, data->rank()));
  STROP_ASSIGN_OR_RETURN(int64_t block_axis, node.TakeOr<int64_t>("quantize_axis", 1));
  STROP_ASSIGN_OR_RETURN(block_axis, CheckAxis(block_axis, data->rank()));
  STROP_ASSIGN_OR_RETURN(const int64_t block, node.TakeOr<int64_t>("block_size", 128));
  if (block <= 0) return Invalid("block_size is ", block);

  Value* table = nullptr;
  if (node.narrow_input_bits == 0) {
    if (data->type.element != DataType::kU8) {
      return Unsupported("the data is ", NameOf(data->type.element), ", not uint8, int4 or uint4");
    }
    STROP_ASSIGN_OR_RETURN(table, DequantizeByteTable(node, block_axis, block));
  } else {
    node.inputs.erase(node.inputs.begin() + 1);
    STROP_ASSIGN_OR_RETURN(table, ScaleInBlocks(node, block_axis, block));
  }
  if (!builder.status().ok()) return builder.status();

  Value* size =
      builder.Cast(builder.AsScalar(builder.SizeOfAxis(table, axis)), indices->type.element);
  Value* inside = builder.Add(
      op::kAnd, {builder.Add(op::kGreaterOrEqual, {indices, builder.Add(op::kNeg, {size})}),
                 builder.Add(op::kLess, {indices, size})});
  Value* places = builder.Add(op::kWhere, {inside, indices, builder.Like(indices, 0)});
  Value* rows = builder.Add(op::kGather, {table, places}, {.axis = axis});
  for (int64_t i = axis + 1; i < data->rank(); ++i) inside = builder.Unsqueeze(inside, {-1});
  return node.Yield(
      builder.Cast(builder.Add(op::kWhere, {inside, rows, builder.Like(rows, 0)}), type));
}

}  // namespace strop::onnx
