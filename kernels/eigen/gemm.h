#pragma once

#include <cstdint>

#include "kernels/common/matrix_view.h"

namespace strop {

// The rows and columns that one call into Eigen handles. Callers split work in multiples of it.
inline constexpr int64_t kGemmTile = 96;

// c[m, n] += alpha * a[m, k] * b[k, n], where c is row-major. On the calling thread, and without
// the heap.
void EigenGemm(int64_t m, int64_t n, int64_t k, float alpha, MatrixView a, MatrixView b, float* c,
               int64_t c_row_stride);

}  // namespace strop
