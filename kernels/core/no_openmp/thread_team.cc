#include "kernels/core/thread_team.h"

namespace strop {

int ExchangeTeamSize(int threads) { return threads; }

void StopTeam() {}

void StopOwnTeam() {}

void LimitIdleTeams() {}

int LargestTeamSize() { return 1; }

void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task) {
  for (int i = 0; i < tasks; ++i) task(i);
}

void WithWholeTeams(int /*size*/, absl::FunctionRef<void()> work) { work(); }

}  // namespace strop
