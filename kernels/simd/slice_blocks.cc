#include "kernels/simd/slice_blocks.h"

#include <algorithm>
#include <array>

#include "kernels/copy/strided_copy.h"
#include "schema/support/bytes.h"

namespace strop::simd {
namespace {

// Up to this length, a horizontal reduction of each row costs more than transposing the rows.
constexpr int64_t kLongestTransposedRow = 12;
constexpr int64_t kFewestTransposedRows = 16;

}  // namespace

SliceBlocks::SliceBlocks(const MiddleAxis& shape, int64_t piece_length)
    : shape_(shape), piece_length_(piece_length), pieces_(CeilDivide(shape.size, piece_length)) {
  // The order of a sum depends on its block, so blocks must not depend on the thread count.
  if (shape.inner == 1 && pieces_ == 1) {
    rows_ = std::clamp<int64_t>(16 * kMostSlices / shape.size, 1, kMostSlices);
  }
}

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

int64_t SliceBlocks::count() const {
  if (rows_ > 0) return CeilDivide(shape_.outer, rows_);
  return shape_.outer * pieces_ * CeilDivide(shape_.inner, kMostSlices);
}

int64_t SliceBlocks::BlockCost(int64_t vector_cost, int64_t lanes) const {
  if (rows_ > 0) return vector_cost * rows_ * (shape_.size / lanes + 2);
  if (shape_.inner == 1) return vector_cost * CeilDivide(piece_length_, lanes);
  const int64_t slices = shape_.inner / CeilDivide(shape_.inner, kMostSlices);
  return vector_cost * piece_length_ * CeilDivide(slices, lanes);
}

void SliceBlocks::ForEach(const float* x, float* y, Region blocks, Visitor visit) const {
  if (rows_ > 0) {
    for (int64_t first = blocks.begin * rows_; first < blocks.end * rows_; first += rows_) {
      VisitRows(x, y, first, std::min(rows_, shape_.outer - first), visit);
    }
    return;
  }
  const int64_t inner = shape_.inner;
  const int64_t across = CeilDivide(inner, kMostSlices);
  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    const int64_t column = block % across * kMostSlices;
    const int64_t line = block / across;
    const int64_t piece = line % pieces_;
    const int64_t start = (line / pieces_ * shape_.size + piece * piece_length_) * inner + column;
    visit({x + start, std::min(kMostSlices, inner - column), PieceLength(piece),
           inner == 1 ? 0 : inner},
          y != nullptr ? y + start : nullptr, line * inner + column);
  }
}

}  // namespace strop::simd
