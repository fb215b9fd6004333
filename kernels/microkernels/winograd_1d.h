// The interface of the transforms for Winograd convolution along one axis, F(4, 5). A tile is four
// outputs, one dilation apart, and the eight input pixels that five taps read for them. Both become
// eight points, and each point has a GEMM of its own, in which a tile is a row.
//
// Point 0 is needed only for the first of the five taps, and point 7 only for the last. So the same
// transforms are F(4, 4) on seven points, and F(4, 3) on six.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"

namespace strop::simd {

// Consecutive tiles of a line of pixels, with channels last. The `dilation` tiles that interleave
// come one after the other, and are followed by the next 4 * dilation outputs.
struct LineTiles {
  static constexpr int kOutputs = 4;
  static constexpr int kTaps = 5;
  static constexpr int kPoints = 8;

  intptr_t first;
  intptr_t count;
  intptr_t dilation;
  // Row 0 of point 0's matrix, which need not exist.
  char* points;
  intptr_t point_step;
  intptr_t tile_step;
  bool has_first_point;
  bool has_last_point;
  // For direct convolution, the transforms only copy: point i is pixel i, and point i + 1 is output
  // i.
  bool is_direct;
};

struct LineInput {
  const char* pixels;
  // A pixel of zeros, for the padding.
  const char* zeros;
  intptr_t length;
  // At least a vector.
  intptr_t channels;
  // How far a tile's first pixel lies before its first output.
  intptr_t pad;
};

struct Winograd1dMicrokernels {
  // Five taps and eight points, of `count` floats each, which are whole vectors. A null tap is
  // zero. The first and the last point are null where their taps are.
  void (*weights)(const float* const* taps, intptr_t count, float* const* points);
  // Returns false if it meets a NaN, an infinity or a number in the thousands, which the transforms
  // would spread, or whose rounding error they would, to outputs that do not read it.
  bool (*input)(const LineTiles& tiles, const LineInput& input);
  // The epilogue is for the line's first pixel. Its bias may be null, and needs no padding.
  void (*output)(const LineTiles& tiles, intptr_t length, intptr_t columns, intptr_t pixel_step,
                 const Epilogue& epilogue);
};

}  // namespace strop::simd
