// Weights that stay packed: those with a scale per block, and those of under 8 bits beside float
// data.
#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// Whether the input is such a matrix, which the two functions below then take.
bool HasBlockWeights(const Operator& op, size_t input);

// The rows that `indices` selects, in real numbers. If it is null, the whole matrix.
absl::StatusOr<Value*> DequantizeBlocks(Operator& op, size_t input, Value* indices);

// The float `x` times the transposed matrix, plus a bias if there is one. As in every hybrid
// operator, x is rounded to int8.
absl::StatusOr<Value*> DenseOfBlocks(Operator& op, Value* x, size_t input, Value* bias,
                                     bool asymmetric);

}  // namespace strop::tflite
