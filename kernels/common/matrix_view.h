#pragma once

#include <cstdint>

namespace strop {

// A row-major or column-major matrix: one of the strides, which are in elements, is 1.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  MatrixView From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

}  // namespace strop
