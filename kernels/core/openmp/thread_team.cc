#include "kernels/core/thread_team.h"

#include <omp.h>

#include <atomic>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "kernels/core/float_mode.h"
#include "schema/os/process.h"

namespace strop {
namespace {

// Two, for an app that warms a model up on one thread and then runs it on another.
constexpr int kMostIdleTeams = 2;
std::atomic<int> idle_teams = 0;

// Whether this thread's team is counted in `idle_teams`. The team ends with the thread, and so does
// its count.
struct IdleTeamCount {
  bool is_counted = false;

  void Uncount() {
    if (std::exchange(is_counted, false)) --idle_teams;
  }
  ~IdleTeamCount() { Uncount(); }
};
thread_local IdleTeamCount own_team;
thread_local bool has_own_team = false;

}  // namespace

void StopTeam() {
  omp_pause_resource_all(omp_pause_soft);
  if (std::exchange(has_own_team, false)) own_team.Uncount();
}

void StopOwnTeam() {
  if (has_own_team) StopTeam();
}

void LimitIdleTeams() {
  if (!has_own_team || std::exchange(own_team.is_counted, true)) return;
  if (++idle_teams > kMostIdleTeams) StopTeam();
}

int ExchangeTeamSize(int threads) {
  // libgomp's workers do not survive a fork, and the child would wait for them for ever. Ending
  // them first lets both sides start new ones.
  [[maybe_unused]] static const bool kForkSafe = [] {
    OnFork(StopTeam, nullptr, nullptr);
    return true;
  }();
  const int old_size = omp_get_max_threads();
  if (threads != old_size) omp_set_num_threads(threads);
  return old_size;
}

int LargestTeamSize() { return omp_get_max_active_levels() > 0 ? omp_get_thread_limit() : 1; }

void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task) {
  has_own_team |= omp_get_max_threads() > 1 && omp_in_parallel() == 0;
  // A new worker inherits this mode, and may serve the app next.
  const FloatModeScope for_new_workers(DefaultFloatMode());
  // The whole team, even for fewer tasks: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1)
  for (int i = 0; i < tasks; ++i) task(i);
}

void WithWholeTeams(int size, absl::FunctionRef<void()> work) {
  // Each worker's mode from before the call. It is empty on a worker that started during `work`,
  // after a smaller team had stopped the one before it.
  static thread_local std::optional<FloatMode> own_mode;
  const int was_dynamic = omp_get_dynamic();
  const int levels = omp_get_max_active_levels();
  omp_set_dynamic(0);
  if (levels == 0) omp_set_max_active_levels(1);
  const FloatMode mode = CurrentFloatMode();
  RunOnTeam(size, [&](int) { own_mode = ExchangeFloatMode(mode); });
  const absl::Cleanup restore = [&] {
    RunOnTeam(size, [](int) {
      ExchangeFloatMode(std::exchange(own_mode, std::nullopt).value_or(DefaultFloatMode()));
    });
    if (levels == 0) omp_set_max_active_levels(0);
    omp_set_dynamic(was_dynamic);
  };
  work();
}

}  // namespace strop
