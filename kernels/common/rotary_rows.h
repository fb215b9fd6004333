// Finds the angles of each row of a RotaryEmbedding.
#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/core/kernel.h"

namespace strop {

class RotaryRows {
 public:
  explicit RotaryRows(const Problem& problem);

  int64_t count() const { return ElementCount(dims_); }
  int64_t depth() const { return depth_; }
  int64_t pairs() const { return pairs_; }

  // Where a row starts in each operand.
  struct Offsets {
    int64_t x;
    int64_t angles;
    int64_t y;
  };

  // Calls `turn` for each row, and copies the elements that are not turned. It fails for a position
  // outside the tables.
  absl::Status ForEach(const KernelCall& call, Region rows,
                       absl::FunctionRef<void(const Offsets& at)> turn) const;

 private:
  // Of the output, without its last axis.
  FixedDims dims_;
  // In rows of x, and in positions or else rows of cos and sin.
  FixedDims x_strides_;
  FixedDims strides_;
  int64_t depth_;
  int64_t pairs_;
};

}  // namespace strop
