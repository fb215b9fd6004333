// Runs a kernel in the least forgiving memory that its contract allows. The sanitizers see neither
// generated code nor masked vectors, and the allocator's alignment hides much else.
#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

struct Fencing {
  // Which end of each buffer touches a page that cannot be read or written. A buffer that ends
  // there has no more alignment than its size gives it.
  bool at_start = false;
  // Output 0 takes the memory of an input, if the kernel allows that.
  bool in_place = false;
  // If not 0, this thread runs each phase by itself, cut into this many regions, the last first.
  int regions = 0;
};

// Outputs and scratch memory start as NaN. `inputs` are plain; the results are in the problem's
// layouts, and have their physical sizes.
absl::StatusOr<std::vector<Tensor>> RunFenced(const KernelDef& def, const Problem& problem,
                                              const std::vector<Tensor>& inputs, Fencing fencing);

}  // namespace strop
