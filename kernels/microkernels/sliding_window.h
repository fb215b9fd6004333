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

// Needs at least a vector of channels. 8-bit inputs are multiplied as floats, which is exact.
struct DepthwiseLine {
  WindowLine window;
  // [row][tap][channel].
  const float* weights;
  // The value of the padding for 8-bit inputs, which is their zero point.
  float padding;
  Epilogue epilogue;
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

// The transforms of Winograd's F(m x m, 3 x 3). An input tile becomes (m + 2)^2 points, and each
// point has a GEMM of its own, whose matrices are `point_step` floats apart.
struct WinogradMicrokernels {
  // `taps` is [9][count]. `count` is a whole number of vectors.
  void (*weights)(const float* taps, int64_t count, float* points, int64_t point_step);
  // `pixels` points to each pixel of the input tile, in row-major order. Needs at least a vector of
  // channels. Returns false if the tile may hold a NaN, an infinity or a large number, which the
  // transforms would spread to all of its outputs.
  bool (*input)(const float* const* pixels, int64_t channels, float* points, int64_t point_step);
  void (*output)(const float* points, int64_t point_step, int64_t columns, int64_t height,
                 int64_t width, RowSteps output_steps, const Epilogue& epilogue);
  // The fallback for such a tile: computes one output pixel by direct convolution. `filters` is
  // [columns][count].
  void (*direct)(const float* window, const float* filters, int64_t count, int64_t columns,
                 const Epilogue& epilogue);
};

}  // namespace strop::simd
