#include "runtime/memory_plan.h"

#include <algorithm>

#include "schema/graph/op_def.h"

namespace strop {
namespace {

// The step at which each slot is read for the last time. The program's outputs outlive them all.
std::vector<int> LastUses(const Program& program) {
  std::vector<int> last(program.slots.size(), -1);
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    for (const int slot : program.steps[i].inputs) {
      if (slot >= 0) last[slot] = i;
    }
    for (const int slot : program.steps[i].outputs) last[slot] = i;
  }
  for (const ProgramOutput& output : program.outputs) {
    last[output.slot] = static_cast<int>(program.steps.size());
  }
  return last;
}

bool MayOverwrite(const Step& step, int input) {
  if (input == step.kernel.in_place_input) {
    return std::ranges::count(step.inputs, step.inputs[input]) == 1;
  }
  const Operand& operand = step.problem.input(input);
  return step.problem.op->elementwise && operand.type == step.problem.output().type &&
         operand.count() == step.problem.output().count();
}

}  // namespace

MemoryPlan PlanMemory(const Program& program) {
  const std::vector<int> last_use = LastUses(program);
  // The first blocks are the steps' scratch memory.
  std::vector<Lifetime> blocks;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    blocks.push_back({program.steps[i].kernel.scratch_bytes, i, i});
  }
  std::vector<int> block_of(program.slots.size(), -1);
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    const Step& step = program.steps[i];
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const int slot = step.inputs[input];
      if (slot < 0 || block_of[slot] < 0 || last_use[slot] != i) continue;
      if (!MayOverwrite(step, input)) continue;
      block_of[step.outputs[0]] = block_of[slot];
      blocks[block_of[slot]].last = last_use[step.outputs[0]];
      break;
    }
    for (const int slot : step.outputs) {
      if (block_of[slot] >= 0) continue;
      block_of[slot] = static_cast<int>(blocks.size());
      blocks.push_back({program.slots[slot].byte_size, i, last_use[slot]});
    }
  }

  const ArenaOffsets arena = AssignArenaOffsets(blocks);
  MemoryPlan plan{.arena_bytes = arena.total, .least_bytes = MostBytesAlive(blocks)};
  plan.scratch_offsets.assign(arena.offsets.begin(),
                              arena.offsets.begin() + std::ssize(program.steps));
  for (const int block : block_of) {
    plan.slot_offsets.push_back(block < 0 ? MemoryPlan::kOutsideArena : arena.offsets[block]);
  }
  return plan;
}

}  // namespace strop
