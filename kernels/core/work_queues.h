#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kernels/core/float_mode.h"
#include "kernels/core/thread_pool.h"
#include "schema/support/bytes.h"

namespace strop {

// Work stealing: the pieces of one caller's job, in a queue for each thread. Queue 0 is the
// caller's. A thread empties its own queue, and then steals from the far end of the others, so one
// that is asleep, slow or without a core holds up nobody. The queues are reused from job to job.
class WorkQueues {
 public:
  explicit WorkQueues(int size) : queues_(size), unattended_(size - 1) {}

  int size() const { return static_cast<int>(queues_.size()); }

  // For the caller, in this order. `task` must outlive Finish(), which waits for every piece.
  bool TryToOwn() { return !is_owned_.exchange(true, std::memory_order_acquire); }
  void Start(uint32_t pieces, const ThreadPoolLease::Task& task);
  void Finish();

  // For workers. A worker attends (is attached to) one queue at a time, and each queue has at most
  // one. The queue's index is the `worker` that tasks see.
  int unattended() const { return unattended_; }
  // A queue that has pieces and no worker, or 0 if there is none.
  int FindUnattended() const;
  bool TryToAttend(int queue);
  void Leave(int queue);
  bool HasPieces(int queue) const;
  void Work(int queue);

 private:
  struct alignas(kAlignment) Queue {
    // The range of pieces left: its start in the low 32 bits, and its end in the high ones.
    std::atomic<uint64_t> pieces = 0;
    std::atomic<bool> is_attended = false;
  };

  std::vector<Queue> queues_;
  std::atomic<int> unattended_;

  // A thread may read these once it has taken a piece, since the job cannot end before that piece
  // does.
  alignas(kAlignment) const ThreadPoolLease::Task* task_ = nullptr;
  FloatMode mode_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<bool> is_owned_ = false;
};

}  // namespace strop
