// Loading and running a replay's steps.
#pragma once

#include "kernels/core/target.h"
#include "kernels/replay/carver.h"
#include "kernels/replay/steps.h"

namespace strop::replay {

// The memory that a Ref::space numbers. Only the file's data has an address before a run.
struct Space {
  const std::byte* data = nullptr;
  int64_t size = 0;
};

struct Program {
  // Whether that many bytes lie there, aligned for elements of this size.
  bool Contains(const Ref& ref, int64_t bytes, int64_t alignment) const;

  absl::Span<const Space> spaces;
  int64_t step_count = 0;
  absl::Span<const int32_t> step_words;
};

// The addresses of one run.
struct Frame {
  // Null for an absent Ref. Loading has checked that steps write only to the arena.
  template <typename T = std::byte>
  T* At(const Ref& ref) const {
    return ref ? reinterpret_cast<T*>(const_cast<std::byte*>(spaces[ref.space]) + ref.offset)
               : nullptr;
  }

  const std::byte* const* spaces;
  std::byte* scratch;
};

struct LoadedStep {
  // Under a ThreadScope of the target's thread count. False if an index in its input is out of
  // range.
  bool (*run)(const LoadedStep& step, const Frame& frame);
  const LoadedStep* next;
  const char* name;
  bool flushes_subnormals;
};

struct LoadedSteps {
  // Null if `memory` only measured.
  const LoadedStep* first = nullptr;
  uint64_t scratch_bytes = 0;
};

// Checks that no step can reach outside its operands, and binds each to the target's caches and
// threads. All that the result needs is taken from `memory`, and needs no destructor.
absl::StatusOr<LoadedSteps> LoadSteps(const Program& program, const Target& target, Carver& memory);

}  // namespace strop::replay
