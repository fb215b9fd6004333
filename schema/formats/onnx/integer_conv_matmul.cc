// Integer convolutions and MatMuls whose result is not requantized, and MatMul on bit-packed
// weights.
#include <climits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/matrix.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/quantized/split_k.h"

namespace strop::onnx {
namespace {

// Whether the integer operator takes these zero points: one for A, and at most one per column of B.
bool HasUsualZeroPoints(const MatMulOperands& m) {
  return (m.a_zero == nullptr || IsSingle(m.a_zero)) &&
         (m.b_zero == nullptr || m.b_zero->rank() == 0 || m.b_zero->rank() == 1);
}

// MatMul(A - a_zero, B - b_zero), computed in `type`. A vector of zero points for A has one per
// row.
Value* CentredMatMul(Decomposer& builder, const MatMulOperands& m, DataType type) {
  const auto centred = [&](Value* matrix, Value* zero, bool by_row) {
    Value* wide = builder.Cast(matrix, type);
    if (zero == nullptr) return wide;
    if (IsSingle(zero)) zero = builder.AsScalar(zero);
    return builder.Add(op::kSub,
                       {wide, builder.Cast(by_row ? builder.AsColumn(zero) : zero, type)});
  };
  return builder.Add(op::kMatMul, {centred(m.a, m.a_zero, true), centred(m.b, m.b_zero, false)});
}

Value* IntegerMatMul(Decomposer& builder, const MatMulOperands& m) {
  if (!HasUsualZeroPoints(m)) return CentredMatMul(builder, m, DataType::kI32);
  return builder.Add(op::kQuantizedMatMul, {m.a, m.b, nullptr, nullptr, m.a_zero, m.b_zero},
                     Requantization::None());
}

// IntegerMatMul as float32, for operators that promise no int32 accumulator and so must not wrap.
Value* RealSums(Decomposer& builder, const MatMulOperands& m) {
  const std::optional<int64_t> depth = MatMulDepth(*m.a, *m.b);
  if (depth && *depth <= kMostTermsInInt32) {
    return builder.Cast(IntegerMatMul(builder, m), DataType::kF32);
  }
  if (HasUsualZeroPoints(m) && CanSplitK(*m.a, *m.b)) {
    return AddSplitKMatMul(builder, m, builder.Scalar(DataType::kF32, 1));
  }
  return builder.Cast(CentredMatMul(builder, m, DataType::kF64), DataType::kF32);
}

// Unpacks a constant input of `rows` x `columns` numbers of `bits` bits to a byte each.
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

// Both scales broadcast against the sums, so a vector in either place has one per column. ONNX
// Runtime's optimizer takes them from a Mul, in whichever order that has them.
Value* ScaledMatMul(Decomposer& builder, const MatMulOperands& m, Value* a_scale, Value* b_scale,
                    Value* bias) {
  const auto wide = [&](Value* value) { return builder.Cast(value, DataType::kF32); };
  const auto factor = [&](Value* x) { return wide(IsSingle(x) ? builder.AsScalar(x) : x); };
  Value* scale = builder.Add(op::kMul, {factor(a_scale), factor(b_scale)});
  return builder.Cast(
      builder.Plus(builder.Add(op::kMul, {RealSums(builder, m), scale}), wide(bias)),
      b_scale->type.element);
}

absl::Status ImportConvInteger(NodeImport& node) {
  for (const auto& [name, value] : Params(Requantization::None()).ToAttributes())
    node.attrs.Set(name, value);
  return node.Yield(node.AddWithAttributes(
      op::kQuantizedConv,
      {node.input(0), node.input(1), nullptr, nullptr, node.input(2), node.input(3)}));
}

absl::Status ImportMatMulInteger(NodeImport& node) {
  return node.Yield(
      IntegerMatMul(node.builder, {node.input(0), node.input(1), node.input(2), node.input(3)}));
}

absl::Status ImportMatMulIntegerToFloat(NodeImport& node) {
  enum : uint8_t { kA, kB, kScaleA, kScaleB, kZeroA, kZeroB, kBias };
  const MatMulOperands m = {node.input(kA), node.input(kB), node.input(kZeroA), node.input(kZeroB)};
  return node.Yield(
      ScaledMatMul(node.builder, m, node.input(kScaleA), node.input(kScaleB), node.input(kBias)));
}

absl::Status ImportDynamicQuantizeMatMul(NodeImport& node) {
  enum : uint8_t { kA, kB, kScaleB, kZeroB, kBias };
  const std::vector<Value*> a = QuantizeByRange(node.builder, node.input(kA));
  const MatMulOperands m = {a[0], node.input(kB), a[2], node.input(kZeroB)};
  return node.Yield(ScaledMatMul(node.builder, m, a[1], node.input(kScaleB), node.input(kBias)));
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
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(Value * stored, UnpackedInput(node, kB, bits, n * blocks, block));
  stored = builder.Reshape(stored, {n, blocks, block});
  const auto per_block = [&](Value* numbers) { return builder.Reshape(numbers, {n, blocks, 1}); };
  Value* scales = per_block(node.input(kScales));

  Value* zero = node.input(kZeroPoints);
  Value* weights = nullptr;
  if (zero == nullptr) {
    weights =
        builder.Add(op::kDequantizeLinear, {stored, scales, builder.Like(stored, 1 << (bits - 1))});
  } else if (IsFloat(zero->type.element)) {
    Value* centred =
        builder.Add(op::kSub, {builder.Cast(stored, zero->type.element), per_block(zero)});
    weights = builder.Add(op::kMul, {centred, scales});
  } else {
    STROP_ASSIGN_OR_RETURN(zero, UnpackedInput(node, kZeroPoints, bits, n, blocks));
    weights = builder.Add(op::kDequantizeLinear, {stored, scales, per_block(zero)});
  }
  weights = builder.Reshape(weights, {n, blocks * block});
  if (k % block != 0) weights = builder.Slice(weights, 1, builder.Ints({0}), builder.Ints({k}));
  Value* product = builder.Add(op::kMatMul, {node.input(kA), builder.Transpose(weights, {1, 0})});
  return node.Yield(builder.Plus(product, node.input(kBias)));
}

}  // namespace strop::onnx
