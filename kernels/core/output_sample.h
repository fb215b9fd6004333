#pragma once

#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/core/parallel.h"

namespace strop {

// Passed as KernelCall::state to a reference convolution or GEMM, it makes the kernel compute only
// these elements of the output. That bounds the cost of checking a large layer.
struct OutputSample final : KernelState {
  std::vector<int64_t> indices;
};

// ParallelFor over the elements of the output, or over the sample.
inline void ForEachOutput(const KernelCall& call, int64_t cost,
                          absl::FunctionRef<void(Share)> body) {
  if (call.state == nullptr) return ParallelFor(call.output().count(), cost, body);
  for (const int64_t index : static_cast<const OutputSample*>(call.state)->indices) {
    body({index, index + 1, 0});
  }
}

}  // namespace strop
