// Binding: a kernel describes its work at one set of sizes as plain data, for the executor to run.
//
//   struct Rows {
//     int64_t length;
//     void Run(const KernelCall& call, Region rows) const;
//   };
//   binder.AddPhase<&Rows::Run>(binder.Keep(Rows{length}), row_count, cost_of_a_row);
//
// It happens at every new size, so it searches nothing, packs nothing, takes no lock (which rules
// out Constant::Load: see Operand::known) and gets memory only from the Binder.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

class CopyObserver;

// A loop over tasks that may run in any order and at once. The executor cuts it into regions, gives
// those to its threads, and waits for them all before the next phase.
struct Phase {
  // It starts no threads and allocates nothing, unless it fails. It fails only for data that the
  // shape rule cannot see, such as a bad index. The result does not depend on the regions.
  absl::Status (*run)(const void* parameters, const KernelCall& call, Region region) = nullptr;
  const void* parameters = nullptr;
  int64_t tasks = 1;
  // In elements touched or scalar operations. Work too small to repay waking a thread stays on one.
  int64_t task_cost = 0;
  // Set if `run` returns at once where output 0 is the memory of input 0, so no thread need wake.
  bool is_idle_in_place = false;
};

// One session's binding of one kernel. Binding again reuses its memory.
class BoundKernel {
 public:
  // `problem` is the one that was compiled, but for the sizes of its dynamic axes. Unsupported if
  // the kernel does not take those. `compiled`, `problem` and `target` must outlive the binding.
  absl::Status Bind(const KernelDef& def, const CompiledKernel& compiled, const Problem& problem,
                    const Target& target);
  // Must be called under a ThreadScope of the target's thread count.
  absl::Status Run(const KernelCall& call) const;

  // True if there is nothing to do, as when all outputs are empty.
  bool is_idle() const { return phases_.empty(); }
  uint64_t scratch_bytes() const { return scratch_bytes_; }
  absl::Span<const Phase> phases() const { return phases_; }

 private:
  friend class Binder;

  void* Allocate(size_t size);

  absl::InlinedVector<Phase, 1> phases_;
  bool uses_threads_ = false;
  uint64_t scratch_bytes_ = 0;
  // The parameters lie in the last block. Earlier ones are those that this binding outgrew.
  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  size_t block_size_ = 0;
  size_t block_used_ = 0;
  // By the tag of their type.
  std::vector<std::pair<const void*, std::shared_ptr<void>>> states_;
};

class Binder {
 public:
  Binder(BoundKernel& bound, const CompiledKernel& compiled, const Target& target,
         CopyObserver* copy_observer = nullptr)
      : bound_(bound), compiled_(compiled), target_(target), copy_observer_(copy_observer) {}

  // If set, it is told of each strided copy, which then adds no phase. See copy/copy_list.h.
  CopyObserver* copy_observer() const { return copy_observer_; }
  const Target& target() const { return target_; }
  int threads() const { return target_.threads; }
  // CompiledKernel::data. Parameters may point into it.
  template <typename T>
  const T& compiled() const {
    return *static_cast<const T*>(compiled_.data.get());
  }

  // Reserves scratch memory, which all phases share, and returns its offset. That is a multiple of
  // kAlignment, and 0 for the first request.
  uint64_t AddScratch(uint64_t bytes);

  // Uninitialised memory for parameters, which lasts until the next binding.
  template <typename T>
  absl::Span<T> NewArray(size_t count) {
    static_assert(std::is_trivially_copyable_v<T>, "parameters are plain data");
    static_assert(alignof(T) <= alignof(std::max_align_t));
    return {static_cast<T*>(bound_.Allocate(count * sizeof(T))), count};
  }
  template <typename T, typename... Arguments>
  T* New(Arguments&&... arguments) {
    return new (static_cast<void*>(NewArray<T>(1).data())) T(std::forward<Arguments>(arguments)...);
  }
  template <typename T>
  T* Keep(const T& parameters) {
    return New<T>(parameters);
  }

  // An object of this session that outlives bindings, for what cannot be plain data: a library's
  // handles, or a stream of random numbers. The first call makes it from the arguments.
  template <typename T, typename... Arguments>
  T& State(Arguments&&... arguments) {
    std::shared_ptr<void>& state = StateOf(&kTypeTag<T>);
    if (state == nullptr) state = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return *static_cast<T*>(state.get());
  }

  // kRun takes (const Parameters&, const KernelCall&, Region), or is such a member function, and
  // returns void or a Status.
  template <auto kRun, typename Parameters>
  void AddPhase(const Parameters* parameters, int64_t tasks = 1, int64_t task_cost = 0) {
    const auto run = [](const void* untyped, const KernelCall& call, Region region) {
      return AsStatus<kRun>(*static_cast<const Parameters*>(untyped), call, region);
    };
    AddPhase({run, static_cast<const void*>(parameters), tasks, task_cost});
  }
  // The same for a function of (const KernelCall&, Region) alone.
  template <auto kRun>
  void AddPhase(int64_t tasks, int64_t task_cost) {
    const auto run = [](const void* /*none*/, const KernelCall& call, Region region) {
      return AsStatus<kRun>(call, region);
    };
    AddPhase({run, nullptr, tasks, task_cost});
  }
  // A phase without tasks is left out.
  void AddPhase(const Phase& phase);

  // For a kernel that hands its work to another. Binds that one, reserves its scratch memory, which
  // must be the first, and returns its phases for the caller to wrap in its own.
  absl::StatusOr<absl::Span<const Phase>> BindInner(const KernelDef& def,
                                                    const CompiledKernel& compiled,
                                                    const Problem& problem);

 private:
  friend class BoundKernel;

  template <auto kRun, typename... Arguments>
  static absl::Status AsStatus(const Arguments&... arguments) {
    if constexpr (std::is_void_v<decltype(std::invoke(kRun, arguments...))>) {
      std::invoke(kRun, arguments...);
      return absl::OkStatus();
    } else {
      return std::invoke(kRun, arguments...);
    }
  }
  absl::Status Bind(const KernelDef& def, const Problem& problem);
  std::shared_ptr<void>& StateOf(const void* tag);

  BoundKernel& bound_;
  const CompiledKernel& compiled_;
  const Target& target_;
  CopyObserver* copy_observer_;
};

// A `bind` for a kernel that needs no parameters, and whose tasks are the elements of output 0.
template <auto kRun, int64_t kElementCost = 1>
absl::Status BindElements(const Problem& problem, Binder& binder) {
  binder.AddPhase<kRun>(problem.output().count(), kElementCost);
  return absl::OkStatus();
}

}  // namespace strop
