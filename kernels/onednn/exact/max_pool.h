// MaxPool for the inputs that oneDNN's gets wrong: it skips NaN, gives the lowest finite number for
// minus infinity, and may round a subnormal bf16 to zero. Looking for those first and leaving all
// other inputs to oneDNN is quicker than watching for NaN at every tap.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/microkernels/indirection.h"

namespace strop::onednn {

// For f32 and bf16, in the plain, channels-last and blocked layouts. Every window must reach the
// input.
class ExactMaxPool {
 public:
  static absl::StatusOr<ExactMaxPool> For(const Problem& problem);

  // Whether the input holds a NaN, a minus infinity or a subnormal bf16.
  static bool IsNeeded(const KernelCall& call);
  void Run(const KernelCall& call) const;

 private:
  ExactMaxPool() = default;

  simd::WindowIndirection lines_;
  void (*pool_line_)(const simd::WindowLine& line, char* output) = nullptr;
};

}  // namespace strop::onednn
