// ParallelFor, through which the executor runs phases and weights are packed. A running kernel
// never calls it.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

#include "kernels/core/region.h"
#include "kernels/core/thread_pool.h"

namespace strop {

// Sets the thread count for this thread's ParallelFor calls and OpenMP regions, and restores the
// caller's at the end.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ~ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;

  // The scope's hold on the thread pool. It is taken on first use, since most scopes start no
  // parallel work.
  const ThreadPoolLease& lease();

 private:
  int threads_;
  int outer_threads_;
  ThreadScope* outer_;
  int outer_openmp_ = 0;
  std::optional<ThreadPoolLease> lease_;
};

// Makes ParallelFor run on OpenMP's team in place of the thread pool, for plans that call a library
// which uses OpenMP. The pool is quicker to start, but its workers would compete for the cores with
// the team's spinning threads.
class OpenMpTeamScope {
 public:
  explicit OpenMpTeamScope(bool wanted = true);
  ~OpenMpTeamScope();
  OpenMpTeamScope(const OpenMpTeamScope&) = delete;
  OpenMpTeamScope& operator=(const OpenMpTeamScope&) = delete;

 private:
  bool outer_;
};

// 1 outside any ThreadScope, and inside the body of a ParallelFor.
int ThreadCount();

// Splits 0..count into contiguous regions, and returns once `body` has done all of them. Work too
// small to repay waking a thread stays on the caller's; `item_cost` is in elements touched or
// scalar operations. Allocates nothing. What `body` throws, on any thread, reaches the caller.
void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Region)> body);

}  // namespace strop
