// OpenMP's team of threads, which Strop shares with any back-end library that uses OpenMP. In a
// build without OpenMP it is just the calling thread.
#pragma once

#include "absl/functional/function_ref.h"

namespace strop {

// Sets the size of the teams that libraries start from this thread, and returns the old one.
int ExchangeTeamSize(int threads);

// Stops the team's idle workers, which would otherwise spin for some milliseconds. The next
// parallel region starts new ones.
void StopTeam();

// The same, but only if this thread has started a team for Strop.
void StopOwnTeam();

// Call it at the end of a call into Strop. OpenMP keeps a team alive for every thread that has
// started one, so all but the first two such threads stop theirs.
void LimitIdleTeams();

// The largest team that the app's OpenMP settings allow.
int LargestTeamSize();

// Calls `task` once with each of 0..tasks, at once where threads allow, and waits for all. A task
// that computes must set its own floating-point mode.
void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task);

// Runs `work`, in which a library starts teams of `size`. It makes sure that each team gets all its
// workers, since a library that has split its work in advance would leave a missing worker's part
// undone. The workers compute in the caller's floating-point mode. `size` is the current team size,
// and at most LargestTeamSize().
void WithWholeTeams(int size, absl::FunctionRef<void()> work);

}  // namespace strop
