#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/core/middle_axis.h"
#include "kernels/microkernels/table.h"

namespace strop::simd {

// Covers a tensor with blocks of the fibers along its middle axis, on all threads. Short rows are
// turned into columns first, so that each has a lane of its own. Allocates nothing.
class SliceBlocks {
 public:
  static constexpr int64_t kMostSlices = 256;

  // `y` is null, or where the block's own elements go, laid out like `x`. `index` is that of the
  // first fiber in [outer, pieces(), inner], and the others follow it.
  using Visitor = absl::FunctionRef<void(const AxisSlices& x, float* y, int64_t index)>;

  static SliceBlocks Whole(const MiddleAxis& shape) { return {shape, shape.size}; }
  // Long fibers are cut into pieces, which stay in the cache, keep a float sum accurate, and can go
  // to different threads.
  static SliceBlocks InPieces(const MiddleAxis& shape);

  const MiddleAxis& shape() const { return shape_; }
  int64_t pieces() const { return pieces_; }
  int64_t PieceLength(int64_t piece) const;
  int64_t slice_count() const { return shape_.outer * pieces_ * shape_.inner; }

  // `y` may be null. `cost` is per vector, as for ParallelFor.
  void ForEach(const float* x, float* y, int64_t cost, Visitor visit) const;

 private:
  SliceBlocks(const MiddleAxis& shape, int64_t piece_length);

  void VisitRows(const float* x, float* y, int64_t first, int64_t count, Visitor visit) const;

  MiddleAxis shape_;
  int64_t piece_length_;
  int64_t pieces_;
};

}  // namespace strop::simd
