#pragma once

#include <chrono>
#include <thread>

namespace strop {

// Waits by spinning for about the usual gap between two steps of a plan, and by yielding after
// that.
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

  // True after 0.5 ms of yielding. That is several times the cost of waking a thread, yet wastes
  // little of the time between two frames of video.
  bool ShouldSleep() const {
    return spins_ == kMostSpins &&
           std::chrono::steady_clock::now() - yielding_since_ > std::chrono::microseconds(500);
  }

 private:
  static constexpr int kMostSpins = 1000;
  int spins_ = 0;
  std::chrono::steady_clock::time_point yielding_since_;
};

}  // namespace strop
