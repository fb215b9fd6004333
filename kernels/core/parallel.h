// The one way to use threads. With oneDNN it shares oneDNN's OpenMP team; without, it uses Eigen's
// thread pool.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace strop {

// Sets the thread count for this thread's ParallelFor and oneDNN calls, then restores the caller's.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ~ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;

 private:
  int outer_;
  int outer_openmp_ = 0;
};

// 1 outside any ThreadScope, and inside the body of a ParallelFor.
int ThreadCount();

struct Share {
  int64_t begin;
  int64_t end;
  // Below ThreadCount(), and unique among the shares of one call: an index into scratch memory.
  int worker;
};

// Splits 0..count into contiguous shares, and returns once `body` has done all of them. Work too
// small to repay waking a thread stays on the caller's; `item_cost` is in elements touched or
// scalar operations. Allocates nothing. `body` must not throw.
void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Share)> body);

}  // namespace strop
