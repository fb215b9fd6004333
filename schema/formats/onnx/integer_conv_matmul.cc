// Integer convolutions and MatMuls whose result is not requantized.
#include "schema/formats/onnx/adapters.h"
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

}  // namespace strop::onnx
