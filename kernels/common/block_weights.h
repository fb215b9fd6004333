// Reads block-quantized weights as a file stores them. See schema/ops/quantized/blocks.h.
#pragma once

#include "kernels/core/kernel.h"
#include "schema/ops/quantized/blocks.h"

namespace strop {

// Writes W(row, k) for each k from `begin` up to `end`.
void DequantizeBlockRow(const KernelCall& call, int64_t row, int64_t begin, int64_t end, float* y);

// Writes what one row of x stands for once BlockMatMul has rounded it to int8. Over each range:
//
//   symmetric    span = max |x|                      steps = 127   zero = 0
//   asymmetric   span = max(x, 0) - min(x, 0)        steps = 255   zero = round(-min * inverse) -
//   128
//
//   inverse = steps / span      q = clamp(round(x * inverse) + zero)      y = (q - zero) * (span /
//   steps)
//
// A span under kLeastInt8Span has the inverse 0. NaN or infinity makes the whole range NaN.
void RoundBlockInput(const BlockMatMulParams& params, const float* x, float* y);
inline constexpr float kLeastInt8Span = 0x1p-100F;

// The row that element `place` of BlockDequantize's indices selects.
absl::StatusOr<int64_t> SelectedBlockRow(const KernelCall& call, int64_t place);

}  // namespace strop
