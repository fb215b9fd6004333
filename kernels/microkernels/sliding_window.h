// The interfaces of the depthwise, pooling and Winograd microkernels. All take channels last.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"
#include "kernels/microkernels/gemm.h"

namespace strop::simd {

// One line of output pixels, and the input that their windows read. `kernel`, `stride`, `dilation`
// and `pad` are those of the width axis.
struct WindowLine {
  // The indirection buffer: a pointer to each input line under the window. Lines in the padding are
  // null for a depthwise convolution, and left out for a pool.
  const char* const* rows;
  int64_t row_count;
  int64_t channels;
  int64_t input_width;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
  // The output pixels to compute, without `end`. Output pointers are to the line's pixel 0.
  int64_t begin;
  int64_t end;
};

// What a depthwise microkernel multiplies, and so how its weights are packed. That is as
// [row][tap][channel], without zero points, but for the dot products:
//
//   kInt8         has four rows together, as [row / 4][tap][channel][row % 4]. It takes only lines
//                 that slide.
//   kInt8InPairs  has two rows together in the same way, as int16. Unless its lines slide, each tap
//                 counts as a row.
//
// Arm reads uint8 inputs as 128 less, and x86 reads int8 inputs as 128 more.
enum class DepthwiseType : uint8_t { kF32, kF16, kInt8InPairs, kInt8InInt16, kInt8 };
inline constexpr int kDepthwiseTypes = 5;

// With fewer, a line of bytes does not slide.
inline constexpr int kFewestSlidingChannels = 8;

struct DepthwiseLine {
  WindowLine window;
  const void* weights;
  // For 8-bit inputs. The padding is their zero point.
  bool is_unsigned;
  int32_t padding;
  // There is a quick way for a 3x3 or 5x5 window with a stride of 1, or of 2 without dilation, if
  // an integer epilogue is kScaled. On Arm `pad` must also be at most (kernel - stride) * dilation.
  bool slides;
  Epilogue epilogue;
  // On x86, several lines may slide at once. They are `line_step` bytes apart in the output, and
  // each has its window `stride` further on in `window.rows`.
  int64_t lines;
  int64_t line_step;
};

struct DepthwiseMicrokernel {
  void (*run)(const DepthwiseLine& line);
  // How many it needs at least. 0 if the target has no such microkernel.
  int channels;
  // For the cost model: the time of a tap for those channels, relative to an FMA's.
  float tap_cost;
};

struct AverageArgs {
  ByteFormat input;
  float multiplier;
  Rounding output;
  // The divisor is `rows` times the number of taps in the columns from -pad_begin up to input_width
  // + pad_end, and at least 1.
  int64_t rows;
  int64_t pad_begin;
  int64_t pad_end;
};

// Tiles of Winograd's F(m x m, 3 x 3) that follow each other through a batch, line by line. A tile
// is m x m output pixels. It has (m + 2)^2 points, and each point has a GEMM of its own, in which a
// tile is a row.
struct WinogradTiles {
  // The first tile's top left pixel.
  intptr_t image, y, x;
  intptr_t count;
  // Of the output.
  intptr_t height, width;
  // Row 0 of the first point's matrix.
  char* points;
  intptr_t point_step;
  intptr_t tile_step;
  // A flag for each tile: 1 if it must be computed by direct convolution.
  uint8_t* spoiled;
};

struct WinogradInput {
  const char* pixels;
  // A pixel of zeros, for the padding.
  const char* zeros;
  intptr_t height, width;
  // At least a vector.
  intptr_t channels;
  intptr_t pad_top, pad_left;
};

struct WinogradMicrokernels {
  // `taps` is [9][count]. `count` is a whole number of vectors.
  void (*weights)(const float* taps, int64_t count, float* points, int64_t point_step);
  // In float32 it flags the tiles with a NaN, an infinity or an outlier, which the transforms would
  // spread to all of their outputs.
  void (*input)(const WinogradTiles& tiles, const WinogradInput& input);
  // The epilogue is for the batch's first pixel. In float32 it skips flagged tiles. In half
  // precision it flags those whose sums are not finite, so the residual must not be the output.
  void (*output)(const WinogradTiles& tiles, intptr_t columns, intptr_t pixel_step,
                 const Epilogue& epilogue);
  // The fallback for a flagged tile: computes one output pixel by direct convolution. `filters` is
  // [columns][count].
  void (*direct)(const void* window, const void* filters, int64_t count, int64_t columns,
                 const Epilogue& epilogue);
};

}  // namespace strop::simd
