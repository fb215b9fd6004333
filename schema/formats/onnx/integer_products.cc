// Products of integers whose result is not quantized again, and products with packed weights.
#include <climits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::onnx {
namespace {

Value* Accumulate(Speller& builder, absl::string_view op, Value* x, Value* weights, Value* x_zero,
                  Value* weight_zero, Attributes attrs) {
  Requantization{.output = Saturation::Of(DataType::kI32)}.StoreIn(attrs, /*has_residual=*/false);
  return builder.Add(op, {x, weights, nullptr, nullptr, x_zero, weight_zero}, std::move(attrs));
}

// A vector of numbers for the left matrix has one per row.
Value* PerRow(Speller& builder, Value* numbers) {
  if (numbers == nullptr) return nullptr;
  if (IsSingle(numbers)) return builder.AsScalar(numbers);
  return numbers->rank() == 1 ? builder.Unsqueeze(numbers, {1}) : numbers;
}

Value* IntegerMatMul(Speller& builder, Value* a, Value* b, Value* a_zero, Value* b_zero) {
  if ((a_zero == nullptr || IsSingle(a_zero)) && (b_zero == nullptr || b_zero->rank() <= 1)) {
    return Accumulate(builder, "QuantizedMatMul", a, b, a_zero, b_zero, {});
  }
  const auto centred = [&](Value* matrix, Value* zero) {
    Value* wide = builder.Cast(matrix, DataType::kI32);
    return zero ? builder.Add("Sub", {wide, builder.Cast(zero, DataType::kI32)}) : wide;
  };
  return builder.Add("MatMul", {centred(a, PerRow(builder, a_zero)), centred(b, b_zero)});
}

Value* ScaledProduct(Speller& builder, Value* sums, Value* a_scale, Value* b_scale, Value* bias) {
  const auto wide = [&](Value* value) { return builder.Cast(value, DataType::kF32); };
  Value* scale = builder.Add("Mul", {wide(PerRow(builder, a_scale)), wide(b_scale)});
  return builder.Cast(builder.Plus(builder.Add("Mul", {wide(sums), scale}), wide(bias)),
                      b_scale->type.element);
}

// An input of `rows` rows of `columns` packed numbers, with a byte for each.
absl::StatusOr<Value*> UnpackedInput(NodeImport& node, int input, int bits, int64_t rows,
                                     int64_t columns) {
  const Constant& packed = node.input(input)->constant;
  if (!packed) return Unsupported("input ", input, " must be a constant");
  STROP_RETURN_IF_ERROR(CheckDims(DataType::kU8, {rows, columns}));
  const int64_t needed = rows * CeilDivide(columns * bits, int64_t{CHAR_BIT});
  if (packed.type() != DataType::kU8 || packed.count() != needed) {
    return Invalid("input ", input, " is ", ToString(node.input(input)->type), ", not ", needed,
                   " bytes");
  }
  return node.builder.AddConstant(Unpacked(packed, DataType::kU8, bits, rows, columns));
}

}  // namespace

absl::Status ImportConvInteger(NodeImport& node) {
  return node.Yield(Accumulate(node.builder, "QuantizedConv", node.input(0), node.input(1),
                               node.input(2), node.input(3), node.attrs));
}

absl::Status ImportMatMulInteger(NodeImport& node) {
  return node.Yield(
      IntegerMatMul(node.builder, node.input(0), node.input(1), node.input(2), node.input(3)));
}

absl::Status ImportMatMulIntegerToFloat(NodeImport& node) {
  enum : uint8_t { kA, kB, kScaleA, kScaleB, kZeroA, kZeroB, kBias };
  Value* sums = IntegerMatMul(node.builder, node.input(kA), node.input(kB), node.input(kZeroA),
                              node.input(kZeroB));
  return node.Yield(ScaledProduct(node.builder, sums, node.input(kScaleA), node.input(kScaleB),
                                  node.input(kBias)));
}

absl::Status ImportDynamicQuantizeMatMul(NodeImport& node) {
  enum : uint8_t { kA, kB, kScaleB, kZeroB, kBias };
  const std::vector<Value*> a = QuantizeByRange(node.builder, node.input(kA));
  Value* sums = IntegerMatMul(node.builder, a[0], node.input(kB), a[2], node.input(kZeroB));
  return node.Yield(
      ScaledProduct(node.builder, sums, a[1], node.input(kScaleB), node.input(kBias)));
}

// Each of the N columns of the weights is stored as blocks along K, with a scale for each.
absl::Status ImportMatMulNBits(NodeImport& node) {
  enum : uint8_t { kA, kB, kScales, kZeroPoints, kGroups, kBias };
  if (node.input(kGroups) != nullptr) return Unsupported("the input g_idx is not supported");
  STROP_ASSIGN_OR_RETURN(const int64_t k, node.CountOf("K"));
  STROP_ASSIGN_OR_RETURN(const int64_t n, node.CountOf("N"));
  STROP_ASSIGN_OR_RETURN(const int64_t block, node.CountOf("block_size"));
  STROP_ASSIGN_OR_RETURN(const int64_t width, node.TakeOr<int64_t>("bits", 4));
  if (width != 2 && width != 4 && width != CHAR_BIT) {
    return Unsupported("bits is ", width, ", not 2, 4 or 8");
  }
  const int bits = static_cast<int>(width);
  const int64_t blocks = CeilDivide(k, block);
  Speller& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(Value * stored, UnpackedInput(node, kB, bits, n * blocks, block));
  stored = builder.Reshape(stored, {n, blocks, block});
  const auto per_block = [&](Value* numbers) { return builder.Reshape(numbers, {n, blocks, 1}); };
  Value* scales = per_block(node.input(kScales));

  Value* zero = node.input(kZeroPoints);
  Value* weights = nullptr;
  if (zero == nullptr) {
    weights =
        builder.Add("DequantizeLinear", {stored, scales, builder.Like(stored, 1 << (bits - 1))});
  } else if (IsFloat(zero->type.element)) {
    Value* centred =
        builder.Add("Sub", {builder.Cast(stored, zero->type.element), per_block(zero)});
    weights = builder.Add("Mul", {centred, scales});
  } else {
    STROP_ASSIGN_OR_RETURN(zero, UnpackedInput(node, kZeroPoints, bits, n, blocks));
    weights = builder.Add("DequantizeLinear", {stored, scales, per_block(zero)});
  }
  weights = builder.Reshape(weights, {n, blocks * block});
  if (k % block != 0) weights = builder.Slice(weights, 1, builder.Ints({0}), builder.Ints({k}));
  Value* product = builder.Add("MatMul", {node.input(kA), builder.Transpose(weights, {1, 0})});
  return node.Yield(builder.Plus(product, node.input(kBias)));
}

}  // namespace strop::onnx
