// The activation of a convolution or GEMM, as a pass of its own over oneDNN's result. oneDNN's
// post-ops promise nothing for NaN or infinities: its Relu and Clip turn NaN into a number, and its
// Gelu turns infinity into NaN.
//
// This folder calls no oneDNN function, so every build on every CPU can test it.
#pragma once

#include "kernels/core/binder.h"
#include "schema/ops/activation.h"

namespace strop::onednn {

// The type to sum in, so that a result of f32 or bf16 is as if rounded once, after the activation.
DataType TypeOfSums(const Activation& activation, DataType result);

// Adds the phases, if any are needed, that write activation(sums) to output 0, with zeros in any
// spare channels. The sums have the result's layout and TypeOfSums, and are overwritten. They are
// the output itself if the types are the same, and otherwise at `sums_offset` in scratch memory.
// Any slopes must have been applied to them.
void AddActivationPhases(const Activation& activation, const Operand& result, uint64_t sums_offset,
                         Binder& binder);

}  // namespace strop::onednn
