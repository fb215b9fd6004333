#pragma once

#include <cstdint>

namespace strop {

// One of the strides, in elements, is 1.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  MatrixView From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

// Rows and columns that one product handles at a time; callers split work in multiples of it.
inline constexpr int64_t kGemmTile = 96;

// c[m, n] += alpha * a[m, k] * b[k, n], where c is row-major. On the calling thread, and without
// the heap.
void AddMatrixProduct(int64_t m, int64_t n, int64_t k, float alpha, MatrixView a, MatrixView b,
                      float* c, int64_t c_row_stride);

}  // namespace strop
