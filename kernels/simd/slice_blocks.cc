#include "kernels/simd/slice_blocks.h"

#include <algorithm>
#include <array>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "schema/support/bytes.h"

namespace strop::simd {
namespace {

// Up to this length, a horizontal reduction of each row costs more than transposing the rows.
constexpr int64_t kLongestTransposedRow = 12;
constexpr int64_t kFewestTransposedRows = 16;

}  // namespace

SliceBlocks::SliceBlocks(const MiddleAxis& shape, int64_t piece_length)
    : shape_(shape), piece_length_(piece_length), pieces_(CeilDivide(shape.size, piece_length)) {}

SliceBlocks SliceBlocks::InPieces(const MiddleAxis& shape) {
  constexpr int64_t kLongestRow = 4096;
  constexpr int64_t kLongestColumn = 64;
  return {shape, std::min(shape.size, shape.inner == 1 ? kLongestRow : kLongestColumn)};
}

int64_t SliceBlocks::PieceLength(int64_t piece) const {
  return std::min(piece_length_, shape_.size - piece * piece_length_);
}

void SliceBlocks::VisitRows(const float* x, float* y, int64_t first, int64_t count,
                            Visitor visit) const {
  const int64_t length = shape_.size;
  x += first * length;
  if (y != nullptr) y += first * length;
  if (length > kLongestTransposedRow || count < kFewestTransposedRows) {
    return visit({x, count, length, 0}, y, first);
  }
  alignas(kAlignment) std::array<std::array<float, kLongestTransposedRow * kMostSlices>, 2>
      transposed;
  CopyStrided(sizeof(float), {count, length}, x, {length, 1}, transposed[0].data(),
              {1, kMostSlices});
  visit({transposed[0].data(), count, length, kMostSlices},
        y != nullptr ? transposed[1].data() : nullptr, first);
  if (y == nullptr) return;
  CopyStrided(sizeof(float), {count, length}, transposed[1].data(), {1, kMostSlices}, y,
              {length, 1});
}

void SliceBlocks::ForEach(const float* x, float* y, int64_t cost, Visitor visit) const {
  const int64_t lanes = WidestMicrokernels().lanes;
  const int64_t inner = shape_.inner;
  if (inner == 1 && pieces_ == 1) {
    // The order of a sum depends on its block, so blocks must not depend on the thread count.
    const int64_t rows = std::clamp<int64_t>(16 * kMostSlices / shape_.size, 1, kMostSlices);
    const int64_t row_cost = cost * (shape_.size / lanes + 2);
    ParallelFor(CeilDivide(shape_.outer, rows), rows * row_cost, [&](Share share) {
      for (int64_t first = share.begin * rows; first < share.end * rows; first += rows) {
        VisitRows(x, y, first, std::min(rows, shape_.outer - first), visit);
      }
    });
    return;
  }
  const int64_t across = CeilDivide(inner, kMostSlices);
  const int64_t vectors = inner == 1 ? CeilDivide(piece_length_, lanes)
                                     : piece_length_ * CeilDivide(inner / across, lanes);
  ParallelFor(shape_.outer * pieces_ * across, cost * vectors, [&](Share share) {
    for (int64_t block = share.begin; block < share.end; ++block) {
      const int64_t column = block % across * kMostSlices;
      const int64_t line = block / across;
      const int64_t piece = line % pieces_;
      const int64_t start = (line / pieces_ * shape_.size + piece * piece_length_) * inner + column;
      visit({x + start, std::min(kMostSlices, inner - column), PieceLength(piece),
             inner == 1 ? 0 : inner},
            y != nullptr ? y + start : nullptr, line * inner + column);
    }
  });
}

}  // namespace strop::simd
