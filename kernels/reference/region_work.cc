#include "kernels/reference/region_work.h"

namespace strop {
namespace {

absl::Status DoRegionWork(const void* work, const KernelCall& call, Region region) {
  return (*static_cast<const RegionWork*>(work))(call, region);
}

}  // namespace

absl::Status BindWork(Binder& binder, RegionWork work, int64_t tasks, int64_t task_cost) {
  binder.AddPhase({DoRegionWork, static_cast<const void*>(binder.Keep(work)), tasks, task_cost});
  return absl::OkStatus();
}

}  // namespace strop
