#pragma once

#include <vector>

#include "optimizer/lowering/program.h"
#include "runtime/arena_offsets.h"

namespace strop {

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
