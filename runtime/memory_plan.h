// Memory planning: liveness analysis and in-place reuse for the tensors of one program.
#pragma once

#include <vector>

#include "optimizer/lowering/program.h"
#include "runtime/arena_offsets.h"

namespace strop {

// The blocks of one arena that hold a program's tensors and scratch memory. If the kernel can run
// in place, a step's output shares the block of an input that no later step reads.
struct MemoryPlan {
  // Block i is the scratch memory of step i, or of the tile group that ends there. The tensors'
  // blocks come after those.
  std::vector<Lifetime> blocks;
  // By slot; -1 for those outside the arena: inputs, constants and what binding computes. A part
  // has its whole's.
  std::vector<int> slot_blocks;
  // By step: the input whose block its first output takes over, or -1.
  std::vector<int> overwritten_inputs;
  // Chains of steps that lead from an input of the program to an output, each an update of the one
  // before. They run in the input's own memory if its owner donates that: see donor.h.
  std::vector<std::vector<int>> updates;
  // For the sizes in `blocks`, and for any others.
  ArenaOffsets arena;
  Stacking stacking;
};

MemoryPlan PlanMemory(const Program& program);
// The same without `arena` and `stacking`.
MemoryPlan ListBlocks(const Program& program);

}  // namespace strop
