// How x86's square depthwise windows slide. They take a few lines and a block of channels at a
// time, and load each column of the input once. It is added to every output whose window holds it,
// so several pixels' sums are open at once.
#pragma once

#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {

// How many windows hold one column.
constexpr int OpenSums(int side, int stride) { return (side + stride - 1) / stride; }

// Walks along kRows rows of the input, a dilation at a time.
template <int kRows>
struct ColumnCursor {
  // It starts at the first column of output pixel `x`, and `offset` bytes into each pixel. Rows
  // that are null, or past the first `row_count`, read `padding`.
  HWY_INLINE ColumnCursor(const WindowLine& window, const char* const* rows, int64_t row_count,
                          int64_t pixel_bytes, int64_t x, int64_t offset, const char* padding)
      : column(x * window.stride - window.pad),
        dilation(window.dilation),
        width(window.input_width) {
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      const bool is_there = r < row_count && rows[r] != nullptr;
      inputs[r] = is_there ? rows[r] + column * pixel_bytes + offset : padding;
      steps[r] = is_there ? dilation * pixel_bytes : 0;
    }
  }

  // `inputs` may be read only if so.
  HWY_INLINE bool is_inside() const {
    return HWY_LIKELY(static_cast<uint64_t>(column) < static_cast<uint64_t>(width));
  }

  HWY_INLINE void Next() {
    column += dilation;
    STROP_UNROLLED
    for (int r = 0; r < kRows; ++r) Advance(inputs[r], steps[r]);
  }

  const char* inputs[kRows];
  int64_t steps[kRows];
  int64_t column;
  int64_t dilation;
  int64_t width;
};

}  // namespace strop::simd::STROP_SIMD_ISA
