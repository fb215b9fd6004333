#pragma once

#include <chrono>
#include <thread>

namespace strop {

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

  // After several times what it takes to wake a thread, which is little beside a frame of video.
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
