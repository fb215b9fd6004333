// FULLY_CONNECTED, BATCH_MATMUL and matrix diagonals.
#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/block_weights.h"
#include "schema/formats/tflite/ops/conv_gemm.h"
#include "schema/formats/tflite/ops/integer_forms.h"
#include "schema/formats/tflite/ops/quant_spec.h"
#include "schema/ops/ops.h"

namespace strop::tflite {
namespace {

// The weights are [outputs, inputs]. Unless it keeps its rank, x is read as rows of that length.
Converted FullyConnected(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  const auto& options = op.Options<wire::FullyConnectedOptions>();
  if (options.weights_format() != 0) return Unsupported("shuffled weights are not supported");
  Value* x = op.input();
  Value* weights = op.input(1);
  const std::optional<int64_t> row = FixedSize(*weights, 1);
  if (!options.keep_rank() && (x->rank() != 2 || !row || FixedSize(*x, 1) != row)) {
    op.SetInput(0, op.Reshape(x, op.Join({op.Ints({-1}), op.Size(weights, 1)})));
  }
  const absl::string_view spec = BytesOf(options.quant_spec());
  if (Value* y = spec.empty() ? IntegerDense(op, options.activation()) : nullptr) return y;
  Value* bias = RealBias(op, op.input(2), op.scaling(0), op.scaling(1));
  if (spec.empty() && op.type() == DataType::kF32 && HasBlockWeights(op, 1)) {
    STROP_ASSIGN_OR_RETURN(Value * y, DenseOfBlocks(op, op.input(), 1, bias, options.asymmetric()));
    return op.Activate(y, options.activation());
  }
  if (BlockSchemeOf(op.StoredInput(1)) != nullptr) {
    return Unsupported("blockwise weights need a float32 input, and no quant_spec");
  }
  STROP_ASSIGN_OR_RETURN(Value * y, spec.empty()
                                        ? Dense(op, op.RealInput(), 1, bias, options.asymmetric())
                                        : DenseBySpec(op, spec, bias));
  return op.Activate(y, options.activation());
}

// Transposes `value`, which is operand `input` in some form, if the options ask for that.
absl::StatusOr<Value*> MatrixOperand(Operator& op, size_t input, Value* value) {
  const auto& options = op.Options<wire::BatchMatMulOptions>();
  if (!(input == 0 ? options.transpose_a() : options.transpose_b())) return value;
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank(input));
  if (rank < 2) return Invalid("input ", input, " has the rank ", rank, ", and is not a matrix");
  return op.Transpose(value, Chain({Steps(0, rank - 2), {rank - 1, rank - 2}}));
}

Converted HybridBatchMatMul(Operator& op) {
  const auto& options = op.Options<wire::BatchMatMulOptions>();
  STROP_ASSIGN_OR_RETURN(HybridWeights b,
                         HybridWeights::Of(op, 1, options.transpose_b() ? -2 : -1));
  STROP_ASSIGN_OR_RETURN(b.stored, MatrixOperand(op, 1, b.stored));
  STROP_ASSIGN_OR_RETURN(Value * a, MatrixOperand(op, 0, op.input()));
  return b.Multiply(op, a, nullptr, options.asymmetric());
}

// An int32 output holds the MatMul of the stored numbers, with no scale or zero point applied.
Converted BatchMatMul(Operator& op) {
  if (IsHybrid(op, 0, 1)) return HybridBatchMatMul(op);
  const bool plain = op.type() == DataType::kI8 && op.output_type() == DataType::kI32;
  if (!plain) STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  STROP_ASSIGN_OR_RETURN(Value * a, MatrixOperand(op, 0, plain ? op.input(0) : op.RealInput(0)));
  STROP_ASSIGN_OR_RETURN(Value * b, MatrixOperand(op, 1, plain ? op.input(1) : op.RealInput(1)));
  return plain ? op.Add(op::kQuantizedMatMul, {a, b}, Requantization::None())
               : op.Add(op::kMatMul, {a, b});
}

// `diagonal` has one entry per row. Selecting with Where keeps an infinity on the diagonal from
// spreading.
Value* PlaceDiagonal(Operator& op, Value* diagonal, Value* columns, Value* elsewhere) {
  Value* row_numbers = op.Unsqueeze(op.Iota(op.Size(diagonal, -1)), {1});
  Value* on_diagonal = op.Add(op::kEqual, {row_numbers, op.Iota(columns)});
  return op.Add(op::kWhere, {on_diagonal, op.Unsqueeze(diagonal, {-1}), elsewhere});
}

Converted MatrixDiag(Operator& op) {
  return PlaceDiagonal(op, op.input(), op.Size(op.input(), -1), op.Scalar(op.type(), 0));
}

Converted MatrixSetDiag(Operator& op) {
  Value* rows = op.Size(op.input(), -2);
  Value* columns = op.Size(op.input(), -1);
  Value* missing = op.Calculate(op::kMax, {op.Calculate(op::kSub, {rows, columns}), op.Ints({0})});
  Value* diagonal =
      op.Add(op::kPad, {op.input(1), op.Join({op.Ints({0}), missing}), nullptr, op.Ints({-1})});
  return PlaceDiagonal(op, diagonal, columns, op.input());
}

}  // namespace

Converters MatrixConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {BATCH_MATMUL, 2, BatchMatMul, kStored},
      {FULLY_CONNECTED, {2, 3}, FullyConnected, kStored, "", /*blockwise_input=*/1},
      {MATRIX_DIAG, 1, MatrixDiag, kStored},
      {MATRIX_SET_DIAG, 2, MatrixSetDiag, kStored},
  };
}

}  // namespace strop::tflite
