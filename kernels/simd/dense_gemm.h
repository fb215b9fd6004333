// Calls of the GEMM microkernel on ordinary row-major float matrices.
#pragma once

#include <array>
#include <limits>

#include "kernels/microkernels/table.h"
#include "schema/support/bytes.h"

namespace strop::simd {

// Zeros, as many as the largest NR.
alignas(kAlignment) inline constexpr std::array<float, 64> kNoBias{};

// A block of `rows` rows of `depth` floats, with no bias or activation. Steps are from row to row,
// in floats. The caller fills in the weights, columns and output for each panel.
inline GemmBlock DenseGemmBlock(const float* x, int64_t x_step, int64_t rows, int64_t depth,
                                int64_t y_step) {
  static constexpr int64_t kWholeRow = 0;
  constexpr float kNoBound = std::numeric_limits<float>::infinity();
  return {.input = reinterpret_cast<const char*>(x),
          .input_steps = {4 * x_step},
          .output_steps = {4 * y_step},
          .rows = rows,
          .line_length = rows,
          .segments = &kWholeRow,
          .segment_count = 1,
          .segment_k_groups = depth,
          .epilogue = {.bias = kNoBias.data(), .floats = {-kNoBound, kNoBound}}};
}

}  // namespace strop::simd
