// Matrix products and diagonals.
#include "schema/formats/tflite/converters.h"

namespace strop::tflite {
namespace {

// The weights are [outputs, inputs]. Unless it keeps its rank, x is read as rows of that length.
Converted FullyConnected(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  const auto& options = op.Options<wire::FullyConnectedOptions>();
  if (options.weights_format() != 0) return Unsupported("shuffled weights are not supported");
  Value* x = op.input();
  Value* weights = op.input(1);
  Value* bias = op.AsVector(op.input(2));
  if (options.keep_rank() && x->rank() != 2) {
    return op.Activate(op.Add("MatMul", {x, op.Transpose(weights, {1, 0}), bias}),
                       options.activation());
  }
  const std::optional<int64_t> row = FixedSize(*weights, 1);
  if (!options.keep_rank() && (x->rank() != 2 || !row || FixedSize(*x, 1) != row)) {
    x = op.Reshape(x, op.Join({op.Ints({-1}), op.Size(weights, 1)}));
  }
  return op.Activate(op.Add("Gemm", {x, weights, bias}, {{"transB", 1}}), options.activation());
}

absl::StatusOr<Value*> MatrixOperand(Operator& op, size_t input, bool transposed) {
  if (!transposed) return op.input(input);
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank(input));
  if (rank < 2) return Invalid("input ", input, " has the rank ", rank, ", and is not a matrix");
  return op.Transpose(op.input(input), Chain({Steps(0, rank - 2), {rank - 1, rank - 2}}));
}

Converted BatchMatMul(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  const auto& options = op.Options<wire::BatchMatMulOptions>();
  STROP_ASSIGN_OR_RETURN(Value * a, MatrixOperand(op, 0, options.transpose_a()));
  STROP_ASSIGN_OR_RETURN(Value * b, MatrixOperand(op, 1, options.transpose_b()));
  return op.Add("MatMul", {a, b});
}

// `diagonal` has one entry per row. Selecting keeps an infinity on the diagonal from spreading.
Value* PlaceDiagonal(Operator& op, Value* diagonal, Value* columns, Value* elsewhere) {
  Value* row_numbers = op.Unsqueeze(op.Iota(op.Size(diagonal, -1)), {1});
  Value* on_diagonal = op.Add("Equal", {row_numbers, op.Iota(columns)});
  return op.Add("Where", {on_diagonal, op.Unsqueeze(diagonal, {-1}), elsewhere});
}

Converted MatrixDiag(Operator& op) {
  return PlaceDiagonal(op, op.input(), op.Size(op.input(), -1), op.Scalar(op.type(), 0));
}

Converted MatrixSetDiag(Operator& op) {
  Value* rows = op.Size(op.input(), -2);
  Value* columns = op.Size(op.input(), -1);
  Value* missing = op.Calculate("Max", {op.Calculate("Sub", {rows, columns}), op.Ints({0})});
  Value* diagonal =
      op.Add("Pad", {op.input(1), op.Join({op.Ints({0}), missing}), nullptr, op.Ints({-1})});
  return PlaceDiagonal(op, diagonal, columns, op.input());
}

}  // namespace

Converters MatrixConverters() {
  using enum wire::Builtin;
  return {
      {BATCH_MATMUL, 2, BatchMatMul},
      {FULLY_CONNECTED, {2, 3}, FullyConnected},
      {MATRIX_DIAG, 1, MatrixDiag},
      {MATRIX_SET_DIAG, 2, MatrixSetDiag},
  };
}

}  // namespace strop::tflite
