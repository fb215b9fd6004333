// The interface of the microkernels for dynamic quantization, which multiply bytes into a tile of
// int32 sums and then turn those into floats. gemm.h defines the terms.
#pragma once

#include <cstdint>

#include "kernels/microkernels/elementwise.h"
#include "kernels/microkernels/gemm.h"

namespace strop::simd {

struct FloatRange {
  float low;
  float high;
};

// How one row of A was quantized.
struct RowQuantization {
  float scale;
  int32_t zero_point;
  // Of the row's numbers, less their zero point. Only weights with a zero point need it.
  int32_t sum;
};

// y = epilogue((sum - row's zero point * column's sum - row's sum * column's zero point)
//              * (row's scale * column's scale) + bias + residual)
struct SumsTile {
  // These three must be readable to the end of a whole vector. The zero points may be null.
  const int32_t* sums;
  const int32_t* column_sums;
  const int32_t* column_zero_points;
  // From row to row, in elements.
  int64_t sums_step;
  int64_t output_step;
  int64_t rows;
  int64_t columns;
  const RowQuantization* row_quantization;
  FloatRun column_scales;
  const float* bias;
  // Null, or laid out like the output, and perhaps the same memory.
  const float* residual;
  float* output;
  FloatEpilogue floats;
};

// Without VNNI, x86 multiplies bytes only with pmaddubsw, which adds two products in a 16-bit lane
// and saturates. Whatever the inputs, a lane is exact while its positive weights add up to at most
// kMostWeightInRun, and so do its negative ones. Trained weights are mostly so small that this
// holds over several k-groups, which then need widening only once. So each segment of a panel is
// cut into such *runs*. A panel's list has a byte for each: its length in k-groups, or 0 for a
// single k-group that may saturate, and is widened before it is multiplied.
inline constexpr int kMostWeightInRun = INT16_MAX / UINT8_MAX;
// Stands in place of a list whose runs would be too short to pay.
inline constexpr uint8_t kNoRuns = UINT8_MAX;
inline constexpr int kRunPanelVectors = 2;

// A core gets only half of its bandwidth from one stream of reads on Zen 3, and from four on Zen 5.
inline constexpr int kMostWeightStreams = 2;

struct DynamicMicrokernels {
  // It includes 0. A NaN makes both ends NaN.
  FloatRange (*range)(const float* x, int64_t count);
  // The sum of x ^ flip.
  int32_t (*sum_bytes)(const uint8_t* x, uint8_t flip, int64_t count);
  void (*dequantize_sums)(const SumsTile& tile);

  // x86 has these two. They take uint8 inputs and int8 panels of exactly kRunPanelVectors vectors,
  // and write the plain sums, as a dense matrix of that width.
  void (*gemm_in_runs)(const GemmBlock& block, const uint8_t* runs, int32_t* sums);
  // One row, of one segment, times up to kMostWeightStreams panels at once. Each gives a row of
  // `sums`.
  void (*gemv)(const char* input, int64_t k_groups, const char* const* panels, int64_t count,
               int32_t* sums);
};

}  // namespace strop::simd
