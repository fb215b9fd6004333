#pragma once

#include "kernels/copy/strided_copy.h"

namespace strop {

// The quickest loop for tiles that are cut from these axes. Elements take 1, 2, 4, 8 or 16 bytes,
// and need no alignment.
StridedCopy::TileLoop ChooseTileLoop(int64_t element_size, StridedCopy::Axis rows,
                                     StridedCopy::Axis columns);

// Axes up to this long are interleaved by loops of their own, so no tile may cut them.
inline constexpr int64_t kMostInterleaved = 4;

}  // namespace strop
