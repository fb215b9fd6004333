#include "kernels/core/crew.h"

#include <chrono>
#include <exception>

namespace strop {
namespace {

constexpr uint64_t kOneOffTheEnd = uint64_t{1} << 32;

uint32_t FirstOf(uint64_t pieces) { return static_cast<uint32_t>(pieces); }
uint32_t EndOf(uint64_t pieces) { return static_cast<uint32_t>(pieces >> 32); }
bool HasPieces(uint64_t pieces) { return FirstOf(pieces) != EndOf(pieces); }

// Spins through the usual gap between two steps, and then lets other threads have the core.
class Backoff {
 public:
  void Wait() {
    if (spins_ == kMostSpins) return std::this_thread::yield();
    if (++spins_ == kMostSpins) yielding_since_ = std::chrono::steady_clock::now();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    asm volatile("yield");
#endif
  }

  // Several times what it takes to wake a thread, and little beside a frame of video or sound.
  bool IsTired() const {
    return spins_ == kMostSpins &&
           std::chrono::steady_clock::now() - yielding_since_ > std::chrono::microseconds(500);
  }

 private:
  static constexpr int kMostSpins = 1000;
  int spins_ = 0;
  std::chrono::steady_clock::time_point yielding_since_;
};

}  // namespace

Crew::Crew(int size) : parts_(size) {
  workers_.reserve(size - 1);
  for (int member = 1; member < size; ++member) {
    try {
      workers_.emplace_back([this, member] { Serve(member); });
    } catch (const std::exception&) {
      break;  // The others will take the missing members' parts.
    }
  }
}

Crew::~Crew() {
  {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
  }
  alarm_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Crew::Share(uint32_t pieces, Task task) {
  task_ = &task;
  mode_ = CurrentFloatMode();
  unfinished_.store(pieces, std::memory_order_relaxed);
  const auto start = [&](uint64_t member) {
    return (pieces * member + parts_.size() - 1) / parts_.size();
  };
  for (size_t member = parts_.size(); member-- > 0;) {
    parts_[member].pieces.store(start(member) + start(member + 1) * kOneOffTheEnd,
                                std::memory_order_release);
  }
  // Either this sees that a worker is falling asleep, or the worker sees the job.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (has_sleepers_) {
    {
      const std::lock_guard lock(mutex_);
      has_sleepers_ = false;
      ++alarms_;
    }
    alarm_.notify_all();
  }
  Work(0);
  for (Backoff backoff; unfinished_.load(std::memory_order_acquire) != 0;) backoff.Wait();
}

void Crew::Serve(int member) {
  for (Backoff backoff; !dismissed_.load(std::memory_order_relaxed); backoff.Wait()) {
    if (HasPieces(parts_[member].pieces.load(std::memory_order_relaxed))) {
      Work(member);
      backoff = {};
    } else if (backoff.IsTired()) {
      Sleep(member);
      backoff = {};
    }
  }
}

void Crew::Sleep(int member) {
  std::unique_lock lock(mutex_);
  has_sleepers_ = true;
  if (HasPieces(parts_[member].pieces)) return;
  alarm_.wait(lock, [this, heard = alarms_] { return alarms_ != heard || dismissed_; });
}

// A late member may find the next job's pieces here, and they are as good as any.
void Crew::Work(int member) {
  int64_t done = 0;
  int owner = member;
  do {
    std::atomic<uint64_t>& part = parts_[owner].pieces;
    for (uint64_t left = part.load(std::memory_order_relaxed); HasPieces(left);) {
      const uint64_t rest = owner == member ? left + 1 : left - kOneOffTheEnd;
      if (!part.compare_exchange_weak(left, rest, std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
        continue;
      }
      if (done++ == 0 && member != 0) ExchangeFloatMode(mode_);
      (*task_)(owner == member ? FirstOf(left) : EndOf(rest), member);
      left = rest;
    }
    owner = owner + 1 < size() ? owner + 1 : 0;
  } while (owner != member);
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

}  // namespace strop
