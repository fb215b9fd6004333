// Quantized operators as the integer nodes that QDQ fusion would make of them. That spares the
// passes about nine nodes and ten constants for each layer.
//
// These cover the usual cases, and only under ReadOptions::anticipates_passes. For any other they
// return null, and the caller writes the QDQ form, which also explains what is wrong with a bad
// operator. Where they return a value, its bytes are those that fusion gives.
#pragma once

#include "schema/formats/tflite/operator.h"
#include "schema/ops/convolution.h"

namespace strop::tflite {

// Inputs: x, weights, bias. `weight_order` leads to [outputs, inputs, window...].
Value* IntegerConv(Operator& op, const ConvGeometry& geometry, DimSpan weight_order,
                   wire::Activation activation);

// The same for FULLY_CONNECTED, whose weights are [outputs, inputs].
Value* IntegerDense(Operator& op, wire::Activation activation);

// `real` is Add, Sub or Mul.
Value* IntegerArithmetic(Operator& op, OpId real, wire::Activation activation);

}  // namespace strop::tflite
