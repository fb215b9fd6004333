#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/core/middle_axis.h"
#include "kernels/core/region.h"
#include "kernels/microkernels/table.h"

namespace strop::simd {

// Feeds the reduction microkernels. It sees a tensor as [outer, size, inner], and hands out its
// slices along the middle axis in blocks. Short contiguous slices are transposed first, so that
// each has a lane of its own.
class SliceBlocks {
 public:
  static constexpr int64_t kMostSlices = 256;

  // `y` is where the block's elementwise results go, laid out like `x`, or null if there are none.
  // `index` numbers the block's first slice within [outer, pieces(), inner]; the rest follow it.
  using Visitor = absl::FunctionRef<void(const AxisSlices& x, float* y, int64_t index)>;

  static SliceBlocks Whole(const MiddleAxis& shape) { return {shape, shape.size}; }
  // Cuts long slices into pieces, which stay in the cache, keep a float sum accurate, and can go to
  // different threads. Each piece then counts as a slice.
  static SliceBlocks InPieces(const MiddleAxis& shape);

  const MiddleAxis& shape() const { return shape_; }
  int64_t pieces() const { return pieces_; }
  int64_t PieceLength(int64_t piece) const;
  int64_t slice_count() const { return shape_.outer * pieces_ * shape_.inner; }

  // Each block is a task.
  int64_t count() const;
  int64_t BlockCost(int64_t vector_cost, int64_t lanes) const;

  // `y` may be null.
  void ForEach(const float* x, float* y, Region blocks, Visitor visit) const;

 private:
  SliceBlocks(const MiddleAxis& shape, int64_t piece_length);

  void VisitRows(const float* x, float* y, int64_t first, int64_t count, Visitor visit) const;

  MiddleAxis shape_;
  int64_t piece_length_;
  int64_t pieces_;
  // How many slices a block has if they are whole and contiguous, and otherwise 0.
  int64_t rows_ = 0;
};

}  // namespace strop::simd
