#pragma once

#include "kernels/copy/strided_copy.h"

namespace strop {

// The quickest loop that copies one two-dimensional tile of a StridedCopy with these axes. Elements
// take 1, 2, 4, 8 or 16 bytes, and need no alignment.
StridedCopy::TileLoop ChooseTileLoop(int64_t element_size, StridedCopy::Axis rows,
                                     StridedCopy::Axis columns);

// Axes up to this long have special interleaving loops, which need the whole axis within one tile.
inline constexpr int64_t kMostInterleaved = 4;

}  // namespace strop
