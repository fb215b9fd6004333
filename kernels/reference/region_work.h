#pragma once

#include "kernels/core/binder.h"

namespace strop {

// Does some tasks of a phase that has no parameters, and so reads its sizes from the call.
using RegionWork = absl::Status (*)(const KernelCall& call, Region region);

// Binder::AddPhase without a template instance for each operator. Never fails.
absl::Status BindWork(Binder& binder, RegionWork work, int64_t tasks = 1, int64_t task_cost = 0);

}  // namespace strop
