#include "kernels/core/binder.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>

#include "kernels/core/parallel.h"

namespace strop {
namespace {

absl::Status RunWhole(const void* def, const KernelCall& call, Region /*whole*/) {
  return static_cast<const KernelDef*>(def)->run(call);
}

// A Region is passed in memory, and copied there with one load for both bounds and one for the
// worker and its padding. It is stored in the same two pieces: a load that spans several stores
// must wait for them to retire, which is a twentieth of a tiny model's run.
Region AllTasks(const Phase& phase) {
  using Bounds [[gnu::vector_size(2 * sizeof(int64_t))]] = int64_t;
  static_assert(offsetof(Region, worker) == sizeof(Bounds));
  const Bounds bounds = {0, phase.tasks};
  Region region;
  std::memcpy(&region, &bounds, sizeof(bounds));
  std::memset(reinterpret_cast<char*>(&region) + sizeof(bounds), 0,
              sizeof(region) - sizeof(bounds));
  return region;
}

[[gnu::noinline]] absl::Status RunOnThreads(const Phase& phase, const KernelCall& call) {
  absl::Status failure;
  std::atomic_flag has_failed;
  ParallelFor(phase.tasks, phase.task_cost, [&](Region region) {
    absl::Status status = phase.run(phase.parameters, call, region);
    if (!status.ok() && !has_failed.test_and_set()) failure = std::move(status);
  });
  return failure;
}

}  // namespace

absl::Status BoundKernel::Bind(const KernelDef& def, const CompiledKernel& compiled,
                               const Problem& problem, const Target& target) {
  phases_.resize(0);  // clear() would free the memory.
  uses_threads_ = target.threads > 1;
  scratch_bytes_ = 0;
  block_used_ = 0;
  if (blocks_.size() > 1) {
    blocks_.front() = std::move(blocks_.back());
    blocks_.resize(1);
  }
  if (std::ranges::all_of(problem.outputs, &Operand::is_empty)) return absl::OkStatus();
  return Binder(*this, compiled, target).Bind(def, problem);
}

// Flattened, since a tiny model spends much of its time here, even in a build for size.
[[gnu::flatten]] absl::Status BoundKernel::Run(const KernelCall& call) const {
  for (const Phase& phase : phases_) {
    if (phase.is_idle_in_place && call.In() == call.Out()) continue;
    absl::Status status = uses_threads_ && phase.tasks > 1
                              ? RunOnThreads(phase, call)
                              : phase.run(phase.parameters, call, AllTasks(phase));
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

void* BoundKernel::Allocate(size_t size) {
  size = AlignUp(size, alignof(std::max_align_t));
  if (blocks_.empty() || size > block_size_ - block_used_) {
    // It leaves room for all so far, so that the next binding fits in it alone.
    const size_t larger = 2 * block_size_ + size;
    std::unique_ptr<std::byte[]> block(new std::byte[larger]);
    blocks_.push_back(std::move(block));
    block_size_ = larger;
  }
  return blocks_.back().get() + std::exchange(block_used_, block_used_ + size);
}

uint64_t Binder::AddScratch(uint64_t bytes) {
  const uint64_t offset = AlignUp(bound_.scratch_bytes_);
  if (bytes > 0) bound_.scratch_bytes_ = offset + bytes;
  return offset;
}

void Binder::AddPhase(const Phase& phase) {
  if (phase.tasks > 0) bound_.phases_.push_back(phase);
}

absl::StatusOr<absl::Span<const Phase>> Binder::BindInner(const KernelDef& def,
                                                          const CompiledKernel& compiled,
                                                          const Problem& problem) {
  auto& phases = bound_.phases_;
  const size_t first = phases.size();
  STROP_RETURN_IF_ERROR(Binder(bound_, compiled, target_).Bind(def, problem));
  const absl::Span<Phase> inner = NewArray<Phase>(phases.size() - first);
  std::copy(phases.begin() + first, phases.end(), inner.begin());
  phases.resize(first);
  return absl::Span<const Phase>(inner);
}

absl::Status Binder::Bind(const KernelDef& def, const Problem& problem) {
  if (def.backend != Backend::kReference && problem.has_empty_operand()) {
    return Unsupported("a tensor is empty");
  }
  if (def.compile == nullptr && def.estimate != nullptr && def.backend != Backend::kReference &&
      problem.is_dynamic()) {
    STROP_RETURN_IF_ERROR(def.estimate(problem, target_).status());
  }
  if (def.bind != nullptr) return def.bind(problem, *this);
  AddPhase({RunWhole, &def});
  return absl::OkStatus();
}

std::shared_ptr<void>& Binder::StateOf(const void* tag) {
  for (auto& [known, state] : bound_.states_) {
    if (known == tag) return state;
  }
  return bound_.states_.emplace_back(tag, nullptr).second;
}

}  // namespace strop
