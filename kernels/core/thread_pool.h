// The process's one pool of worker threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace strop {

// A hold on the thread pool. The pool has as many threads as the largest lease asks for, counting
// the caller's own. Workers start when there is work for them, and stop with the last lease that
// needs them.
class ThreadPoolLease {
 public:
  // `worker` is below threads(), and unique among the pieces of one job that run at once.
  using Task = absl::FunctionRef<void(int64_t piece, int worker)>;

  explicit ThreadPoolLease(int threads);
  ~ThreadPoolLease();
  ThreadPoolLease(const ThreadPoolLease&) = delete;
  ThreadPoolLease& operator=(const ThreadPoolLease&) = delete;

  int threads() const { return threads_; }

  // Returns once `task` has done every piece, in the caller's floating-point mode. The caller works
  // too, and never waits for a worker that is asleep or serves another caller.
  void Run(uint32_t pieces, Task task) const;

 private:
  int threads_;
};

}  // namespace strop
