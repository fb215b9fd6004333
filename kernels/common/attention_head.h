// The parts of Attention that the eigen and simd kernels share: scaling, masking and causality. The
// back end supplies the two GEMMs and the softmax.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/common/matrix_view.h"
#include "kernels/core/kernel.h"
#include "schema/ops/attention.h"

namespace strop {

// Declines a problem whose k is a single broadcast row, which a GEMM cannot read as a matrix.
absl::Status CheckKeysAreMatrix(const AttentionShape& shape);

// Adjacent queries that are computed together.
struct QueryBlock {
  int64_t first = 0;
  int64_t rows = 0;
  // With query_scale applied.
  MatrixView q;
  // How many of the first keys take part in the two GEMMs.
  int64_t keys = 0;
  // Whether each query may ignore the keys after its own place.
  bool skips_later_keys = false;
};

// scale * scores + mask, left for the softmax to apply as it reads the scores. `mask` may be null.
struct PendingScaling {
  float scale = 1;
  const float* mask = nullptr;

  void Apply(float* scores, int64_t count) const;
};

// One head of one batch item, in float32. The call and the shape must outlive it.
class AttentionHead {
 public:
  AttentionHead(const KernelCall& call, const AttentionShape& shape, int64_t matrix);

  int64_t matrix() const { return matrix_; }
  const float* k() const { return call_.In<float>(1) + shape_.k.RowAt(index_, 0); }
  const float* v() const { return call_.In<float>(2) + shape_.v.RowAt(index_, 0); }
  float* y(int64_t query) const { return call_.Out<float>() + shape_.y.RowAt(index_, query); }

  // The queries from `first` on. If they need scaling, the scaled copy goes into `buffer`, which
  // has room for `rows` of them.
  QueryBlock Block(int64_t first, int64_t rows, float* buffer) const;

  // Turns one row of q·kᵀ into attention weights, in place. It masks the scores, and calls
  // softmax(PendingScaling, count), which must normalize the first `count` of them.
  template <typename Softmax>
  void Weigh(const QueryBlock& block, int64_t row, float* scores, const Softmax& softmax) const {
    const int64_t query = block.first + row;
    int64_t count = block.skips_later_keys ? shape_.VisibleKeys(query) : block.keys;
    if (Attends(query)) {
      softmax(MaskScores(query, count, scores), count);
      // A NaN anywhere makes the softmax's sum NaN, and so the first weight too.
      if (shape_.clears_nan && std::isnan(*scores)) count = 0;
    } else {
      count = 0;
    }
    std::fill(scores + count, scores + block.keys, 0.0F);
  }

 private:
  bool Attends(int64_t query) const;
  PendingScaling MaskScores(int64_t query, int64_t count, float* scores) const;
  double QueryNormLimit() const;

  const KernelCall& call_;
  const AttentionShape& shape_;
  int64_t matrix_;
  Dims index_;
  // For a query with a smaller norm, the keys that a causal fill or bias hides get a weight of
  // exactly 0, and so can be skipped.
  double query_norm_limit_;
};

}  // namespace strop
