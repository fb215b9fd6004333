#include "kernels/core/work_queues.h"

#include "kernels/core/backoff.h"

namespace strop {
namespace {

constexpr uint64_t kOneOffTheEnd = uint64_t{1} << 32;

uint32_t FirstOf(uint64_t pieces) { return static_cast<uint32_t>(pieces); }
uint32_t EndOf(uint64_t pieces) { return static_cast<uint32_t>(pieces >> 32); }
bool AreLeft(uint64_t pieces) { return FirstOf(pieces) != EndOf(pieces); }

}  // namespace

void WorkQueues::Start(uint32_t pieces, const ThreadPoolLease::Task& task) {
  task_ = &task;
  mode_ = CurrentFloatMode();
  unfinished_.store(pieces, std::memory_order_relaxed);
  const auto start = [&](uint64_t queue) {
    return (pieces * queue + queues_.size() - 1) / queues_.size();
  };
  for (size_t queue = queues_.size(); queue-- > 0;) {
    queues_[queue].pieces.store(start(queue) + start(queue + 1) * kOneOffTheEnd,
                                std::memory_order_release);
  }
}

void WorkQueues::Finish() {
  Work(0);
  for (Backoff backoff; unfinished_.load(std::memory_order_acquire) != 0;) backoff.Wait();
  is_owned_.store(false, std::memory_order_release);
}

int WorkQueues::FindUnattended() const {
  for (int queue = 1; queue < size() && unattended_ > 0; ++queue) {
    if (!queues_[queue].is_attended && HasPieces(queue)) return queue;
  }
  return 0;
}

bool WorkQueues::TryToAttend(int queue) {
  if (queues_[queue].is_attended.exchange(true)) return false;
  --unattended_;
  return true;
}

void WorkQueues::Leave(int queue) {
  ++unattended_;
  queues_[queue].is_attended = false;
}

bool WorkQueues::HasPieces(int queue) const { return AreLeft(queues_[queue].pieces); }

// A worker that comes late may find the next job's pieces here. That is safe, since it reads the
// task only after taking a piece.
void WorkQueues::Work(int queue) {
  int64_t done = 0;
  int victim = queue;
  do {
    std::atomic<uint64_t>& pieces = queues_[victim].pieces;
    for (uint64_t left = pieces.load(std::memory_order_relaxed); AreLeft(left);) {
      const uint64_t rest = victim == queue ? left + 1 : left - kOneOffTheEnd;
      if (!pieces.compare_exchange_weak(left, rest, std::memory_order_acquire,
                                        std::memory_order_relaxed)) {
        continue;
      }
      if (done++ == 0 && queue != 0) ExchangeFloatMode(mode_);
      (*task_)(victim == queue ? FirstOf(left) : EndOf(rest), queue);
      left = rest;
    }
    victim = victim + 1 < size() ? victim + 1 : 0;
  } while (victim != queue);
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

}  // namespace strop
