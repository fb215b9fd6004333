#pragma once

#include <vector>

#include "optimizer/lowering/program.h"

namespace strop {

// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  uint64_t size = 0;
  int first = 0;
  int last = 0;
};

struct Packing {
  // Multiples of kAlignment. Blocks that are alive together do not overlap.
  std::vector<uint64_t> offsets;
  uint64_t total = 0;
};

// At one step, with each block aligned: the lower bound for any packing.
uint64_t MostBytesAlive(absl::Span<const Lifetime> blocks);

Packing PackLifetimes(absl::Span<const Lifetime> blocks);

// Where a program's tensors and scratch memory lie in one arena. A step's output takes over the
// memory of an input that dies there, if the kernel allows it.
struct MemoryPlan {
  static constexpr uint64_t kOutsideArena = -1;

  // By slot. Inputs and constants are outside.
  std::vector<uint64_t> slot_offsets;
  // By step.
  std::vector<uint64_t> scratch_offsets;
  uint64_t arena_bytes = 0;
  // As MostBytesAlive.
  uint64_t least_bytes = 0;
};

MemoryPlan PlanMemory(const Program& program);

}  // namespace strop
