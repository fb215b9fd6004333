// The one way to use threads.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

#include "kernels/core/thread_pool.h"

namespace strop {

// Sets the thread count for this thread's ParallelFor and oneDNN calls, then restores the caller's.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ~ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;

  // Taken when it is first needed, since most scopes start no work.
  const ThreadPoolLease& lease();

 private:
  int threads_;
  int outer_threads_;
  ThreadScope* outer_;
  int outer_openmp_ = 0;
  std::optional<ThreadPoolLease> lease_;
};

// Makes ParallelFor use oneDNN's team in place of the pool's workers. Those are quicker to start,
// but between oneDNN's steps they would fight its spinning threads for the cores.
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

struct Share {
  int64_t begin;
  int64_t end;
  // Below ThreadCount(), and unique among the shares that run at once: an index into scratch
  // memory.
  int worker;
};

// Splits 0..count into contiguous shares, and returns once `body` has done all of them. Work too
// small to repay waking a thread stays on the caller's; `item_cost` is in elements touched or
// scalar operations. Allocates nothing. What `body` throws, on any thread, reaches the caller.
void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Share)> body);

}  // namespace strop
