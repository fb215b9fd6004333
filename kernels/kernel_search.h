// The search for a problem's quickest kernel, for callers that have their own rule of which may
// run.
#pragma once

#include "kernels/registry.h"

namespace strop {

// Its `def` is null if no eligible kernel takes the problem.
template <typename Predicate>
EstimatedKernel QuickestAmong(const Problem& problem, const Target& target, Predicate is_eligible) {
  EstimatedKernel best;
  for (const KernelDef& def : KernelsFor(problem.op->id)) {
    if (!is_eligible(def)) continue;
    const absl::StatusOr<double> seconds = def.Estimate(problem, target);
    if (seconds.ok() && (best.def == nullptr || *seconds < best.seconds)) best = {&def, *seconds};
  }
  return best;
}

}  // namespace strop
