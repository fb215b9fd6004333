// The inner loops of quantized convolutions and matrix products: int16 inputs times byte weights
// less their zero points, summed in int32 that wraps.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strop {

// The most rows of weights in one call. Eight columns of them take 4 KB of the stack as int16.
inline constexpr int kIntegerBlockDepth = 256;

// The distance between rows of sums, which are whole vectors. The spare sums hold anything.
constexpr int PaddedColumns(int columns) { return (columns + 7) & ~7; }

// A row-major block of bytes.
struct WeightBlock {
  const uint8_t* numbers;
  ptrdiff_t row_stride;
  int depth;
  int columns;
  bool is_signed;
  // PaddedColumns(columns) of them, in the weights' type.
  const uint8_t* zero_points;
};

// Row r of the input at tap t starts at numbers + offsets[r * offsets_per_row + t].
struct IndirectRows {
  const int16_t* numbers;
  const ptrdiff_t* offsets;
  ptrdiff_t offsets_per_row;
  int count;
};

// sums[r, c] += the sum over k of rows[r, tap 0][k] * weights[k, c]. An odd depth reads one number
// past each row, to no effect.
void AddIntegerProducts(IndirectRows rows, const WeightBlock& weights, int32_t* sums);

// sums[r, c] += the sum over t of rows[r, tap t][c] * weights[t, c]. To no effect, it reads
// PaddedColumns numbers of each row, and one more tap if the depth is odd.
void AddDepthwiseProducts(IndirectRows rows, const WeightBlock& weights, int32_t* sums);

}  // namespace strop
