#include "kernels/eigen/gemm.h"

#include <Eigen/Core>

#include <algorithm>

namespace strop {
namespace {

// Eigen packs each operand on the stack if it is under EIGEN_STACK_ALLOCATION_LIMIT. The two take
// 72 KB, which leaves room in the 128 KB that musl gives a thread.
constexpr int64_t kGemmDepth = 96;
static_assert(kGemmTile * kGemmDepth * sizeof(float) < EIGEN_STACK_ALLOCATION_LIMIT);

template <int kOrder>
using FloatMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, kOrder>;
template <typename Matrix>
using StridedMap = Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;

template <int kOrder>
StridedMap<const FloatMatrix<kOrder>> MapView(MatrixView view, int64_t rows, int64_t columns) {
  const int64_t outer = kOrder == Eigen::RowMajor ? view.row_stride : view.column_stride;
  return {view.data, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns),
          Eigen::OuterStride<>(outer)};
}

template <int kOrderA, int kOrderB>
void AddTiles(int64_t m, int64_t n, int64_t k, float alpha, MatrixView a, MatrixView b, float* c,
              int64_t c_row_stride) {
  // A single row is a GEMV, which packs nothing and is quickest on long runs.
  constexpr int64_t kVectorTile = 4096;
  const int64_t width = m == 1 ? kVectorTile : kGemmTile;
  const int64_t depth = m == 1 ? kVectorTile : kGemmDepth;
  for (int64_t row = 0; row < m; row += kGemmTile) {
    const int64_t rows = std::min(kGemmTile, m - row);
    for (int64_t column = 0; column < n; column += width) {
      const int64_t columns = std::min(width, n - column);
      StridedMap<FloatMatrix<Eigen::RowMajor>> tile(c + row * c_row_stride + column, rows, columns,
                                                    Eigen::OuterStride<>(c_row_stride));
      for (int64_t start = 0; start < k; start += depth) {
        const int64_t inner = std::min(depth, k - start);
        const auto left = MapView<kOrderA>(a.From(row, start), rows, inner);
        const auto right = MapView<kOrderB>(b.From(start, column), inner, columns);
        if (rows == 1) {
          // Eigen moves a factor to the left operand, and would copy a scaled row to the heap.
          tile.row(0).noalias() += left.row(0) * (alpha * right);
        } else {
          tile.noalias() += alpha * (left * right);
        }
      }
    }
  }
}

}  // namespace

void EigenGemm(int64_t m, int64_t n, int64_t k, float alpha, MatrixView a, MatrixView b, float* c,
               int64_t c_row_stride) {
  using Eigen::ColMajor;
  using Eigen::RowMajor;
  const auto multiply =
      a.column_stride == 1
          ? (b.column_stride == 1 ? AddTiles<RowMajor, RowMajor> : AddTiles<RowMajor, ColMajor>)
          : (b.column_stride == 1 ? AddTiles<ColMajor, RowMajor> : AddTiles<ColMajor, ColMajor>);
  multiply(m, n, k, alpha, a, b, c, c_row_stride);
}

}  // namespace strop
