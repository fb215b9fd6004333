// oneDNN's OpenMP team. In a build without oneDNN it is just the calling thread.
#pragma once

#include "absl/functional/function_ref.h"

namespace strop {

// Sets the size of the teams that libraries start from this thread, and returns the old one.
int ExchangeTeamSize(int threads);

// Ends the idle workers, which would otherwise spin for some milliseconds. The next team is new.
void StopTeam();

// The same, but only if this thread has started a team for Strop.
void StopOwnTeam();

// For the end of a call into Strop. OpenMP keeps a team for every thread that has started one, so
// all but the first two such threads dismiss theirs.
void LimitIdleTeams();

// The most that the app's OpenMP settings allow.
int LargestTeamSize();

// Calls `task` once with each of 0..tasks, at once where threads allow, and waits for all. A task
// that computes must set its own floating-point mode.
void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task);

// For a library that starts teams of `size` within `work`. Each team gets all its members, since
// oneDNN leaves the parts of missing ones undone, and they compute in the caller's floating-point
// mode. `size` is the current team size, and at most LargestTeamSize().
void WithWholeTeams(int size, absl::FunctionRef<void()> work);

}  // namespace strop
