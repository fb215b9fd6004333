#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

#include "kernels/core/float_mode.h"
#include "schema/support/bytes.h"

namespace strop {

// Workers for one calling thread, which is member 0. Each member starts on its own part of a job,
// and then takes pieces from the far end of the others'. So a member that is asleep, slow or
// without a core holds up nobody.
class Crew {
 public:
  using Task = absl::FunctionRef<void(int64_t piece, int member)>;

  explicit Crew(int size);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  int size() const { return static_cast<int>(parts_.size()); }
  // Returns once `task` has done every piece, in the caller's floating-point mode.
  void Share(uint32_t pieces, Task task);

 private:
  // The first piece left in the low half, and the end in the high one.
  struct alignas(kAlignment) Part {
    std::atomic<uint64_t> pieces = 0;
  };

  void Serve(int member);
  void Sleep(int member);
  void Work(int member);

  std::vector<Part> parts_;
  std::vector<std::thread> workers_;
  std::atomic<bool> dismissed_ = false;
  std::atomic<bool> has_sleepers_ = false;
  std::mutex mutex_;
  std::condition_variable alarm_;
  uint64_t alarms_ = 0;

  // Valid for whoever holds a piece, since the job cannot end without it.
  alignas(kAlignment) const Task* task_ = nullptr;
  FloatMode mode_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
};

}  // namespace strop
