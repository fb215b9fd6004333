#include <omp.h>

#include "kernels/core/thread_team.h"
#include "schema/os/process.h"

namespace strop {

void DismissTeam() { omp_pause_resource_all(omp_pause_soft); }

int ExchangeTeamSize(int threads) {
  // libgomp's workers do not survive a fork, and the child would wait for them for ever. Ending
  // them first lets both sides start new ones.
  [[maybe_unused]] static const bool kForkSafe = [] {
    OnFork(DismissTeam, nullptr, nullptr);
    return true;
  }();
  const int old_size = omp_get_max_threads();
  if (threads != old_size) omp_set_num_threads(threads);
  return old_size;
}

void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task) {
  // The whole team, even for fewer tasks: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1)
  for (int i = 0; i < tasks; ++i) task(i);
}

}  // namespace strop
