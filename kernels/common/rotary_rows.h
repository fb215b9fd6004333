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

  // Calls turn(offset in x and the output, offset in cos and sin), and copies the elements that are
  // not turned. It fails for a position outside the tables.
  absl::Status ForEach(const KernelCall& call, Region rows,
                       absl::FunctionRef<void(int64_t row, int64_t angles)> turn) const;

 private:
  // Of x, without its last axis.
  FixedDims dims_;
  // Of the positions, or else of the rows of cos and sin.
  FixedDims strides_;
  int64_t depth_;
  int64_t pairs_;
};

}  // namespace strop
