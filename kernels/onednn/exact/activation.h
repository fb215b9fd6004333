// The activation of a convolution or GEMM, as a pass of its own over oneDNN's result. oneDNN's
// post-ops promise nothing for NaN or infinities: its Relu and Clip turn NaN into a number, and its
// Gelu turns infinity into NaN.
//
// This folder calls no oneDNN function, so every build on every CPU can test it.
#pragma once

#include "schema/graph/problem.h"
#include "schema/ops/activation.h"

namespace strop::onednn {

// The type to sum in, so that a result of f32 or bf16 is as if rounded once, after the activation.
DataType TypeOfSums(const Activation& activation, DataType result);

// Writes activation(sums) to `output`, with zeros in any spare channels, on all threads. `sums` has
// the result's layout and TypeOfSums, and is overwritten. It is `output` if the types are the same.
void ActivateSums(const Activation& activation, const Operand& result, void* sums, void* output);

}  // namespace strop::onednn
