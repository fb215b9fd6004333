// Memory planning: liveness analysis and in-place reuse for the tensors of one program.
#pragma once

#include <vector>

#include "optimizer/lowering/program.h"
#include "runtime/arena_offsets.h"

namespace strop {

// The offsets of a program's tensors and scratch memory in one arena. If the kernel can run in
// place, a step's output reuses the memory of an input that no later step reads.
struct MemoryPlan {
  static constexpr uint64_t kOutsideArena = -1;

  // By slot. Inputs and constants are outside.
  std::vector<uint64_t> slot_offsets;
  // By step.
  std::vector<uint64_t> scratch_offsets;
  uint64_t arena_bytes = 0;
  // The peak of live bytes: a lower bound on `arena_bytes`.
  uint64_t least_bytes = 0;
};

MemoryPlan PlanMemory(const Program& program);

}  // namespace strop
