// The interface of the GEMM microkernels, which run every matrix multiplication and every dense
// convolution. One call computes
//
//   C(m, n) = epilogue(bias(n) + sum over k of A(m, k) * B(k, n))
//
// where A is the input, B the packed weights and C the output. Four words describe the work:
//
//   k-group  The bytes along k that one column consumes in one step. Usually four: one float, two
//            int16s or four int8s. It is two for f16, and eight for Arm's matrix instructions.
//   tile     The MR rows by NR columns of C whose accumulators are in registers at one time. NR is
//            a whole number of vectors, and MR is what the remaining registers allow.
//   panel    Up to NR columns of B, packed as [k-group][column], with the columns padded to a whole
//            vector. simd/packed_weights.h cuts B into panels.
//   block    The work of one call: any number of rows of A, times one panel.
//
// For a caller this means:
//
//   - It chooses NR when it packs B, up to `max_nr_vectors`. It never sees MR: the microkernel
//     walks down the block a tile at a time, and handles the rows that are left over.
//   - A is not packed, and a convolution needs no im2col buffer. A row of A is a list of contiguous
//     segments, one for each tap or row of taps (an implicit GEMM).
//   - Each segment must be readable to the end of its last k-group, and the bias to the end of its
//     last vector. Only the block's own elements of C are written.
//   - To accumulate onto C, as when k is split, it passes C as the epilogue's residual.
#pragma once

#include <cstdint>

#include "kernels/microkernels/epilogue.h"

namespace strop::simd {

// Where the rows of A or C lie, in bytes. In a convolution a row is a pixel, and the rows of a
// block may come from several lines of the image. Row i starts at
//
//   i / line_length * line_step + i % line_length * step.
struct RowSteps {
  int64_t step;
  int64_t line_step;
};

struct GemmBlock {
  // Row 0 of A.
  const char* input;
  RowSteps input_steps;
  RowSteps output_steps;
  int64_t rows;
  // Rows per line of the image; `rows` for an ordinary matrix.
  int64_t line_length;
  // The offset in bytes of each segment from the start of its row.
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_k_groups;
  // The panel, and its width without padding. On Arm a block of one row may have several whole
  // panels of the largest NR, as each is so little work.
  const char* weights;
  int64_t columns;
  // The weights of the next call, which this one prefetches. `next_bytes` may be 0.
  const char* next_weights;
  int64_t next_bytes;
  // Also says where row 0 of C is.
  Epilogue epilogue;

  // How much of a segment's last k-group lies past its end.
  int64_t spare_bytes;
  // Unless null, row_sums(m) * weight_zero_points(n) is subtracted from each accumulator. On
  // Arm each row's sum fills a vector.
  const int32_t* row_sums;
  const int32_t* weight_zero_points;
  // For Arm: whether the panel has -128 at the same place in two consecutive k-groups. The sum
  // of their products might not fit 16 bits.
  bool pairs_overflow;
};

// A row's result is the same in every block that has at least this many.
inline constexpr int kFewestAlikeRows = 4;
// How many panels MicrokernelTable::gemv_f32 takes at once.
inline constexpr int kGemvPanels = 4;

// The type that a GEMM microkernel multiplies.
enum class GemmType : uint8_t { kF32, kInt16, kInt8, kF16, kBF16 };

struct GemmMicrokernel {
  void (*run)(const GemmBlock& block);
  // The largest NR, in vectors. 0 if the target has no such microkernel.
  int max_nr_vectors;
  // For the cost model: multiply-adds per lane and cycle, relative to float32.
  float rate;
  bool has_signed_input;
  int k_group_bytes;
  // A block with a multiple of this many rows leaves none over.
  int row_multiple;
};

}  // namespace strop::simd
