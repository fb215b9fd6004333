// MaxPool for the inputs that oneDNN's gets wrong: it skips NaN, gives the lowest finite number for
// minus infinity, and may round a subnormal bf16 to zero. Looking for those first and leaving all
// other inputs to oneDNN is quicker than watching for NaN at every tap.
#pragma once

#include "kernels/core/binder.h"
#include "kernels/microkernels/indirection.h"

namespace strop::onednn {

// For f32 and bf16, in the plain, channels-last and blocked layouts. Every window must reach the
// input.
class ExactMaxPool {
 public:
  static absl::StatusOr<ExactMaxPool> For(const Problem& problem, const Target& target);

  // Adds phases that look for a NaN, a minus infinity or a subnormal bf16 in the input. Returns the
  // offset in scratch memory of the bool that says whether they found one.
  static uint64_t AddScan(const Problem& problem, Binder& binder);
  // Adds the pooling, as a phase that does nothing unless the bool at this offset is true.
  void AddPhase(uint64_t flag_offset, Binder& binder) const;

 private:
  ExactMaxPool() = default;

  void Run(const KernelCall& call, Region region) const;

  uint64_t flag_offset_ = 0;
  simd::WindowIndirection lines_;
  void (*pool_line_)(const simd::WindowLine& line, char* output) = nullptr;
};

}  // namespace strop::onednn
