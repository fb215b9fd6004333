// oneDNN's OpenMP team. In a build without oneDNN it is just the calling thread.
#pragma once

#include "absl/functional/function_ref.h"

namespace strop {

// Sets the size of the teams that libraries start from this thread, and returns the old one.
int ExchangeTeamSize(int threads);

// Ends the idle workers, which would otherwise spin for some milliseconds. The next team is new.
void DismissTeam();

// Calls `task` once with each of 0..tasks, at once where threads allow, and waits for all.
void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task);

}  // namespace strop
