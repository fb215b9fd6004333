#include "runtime/diagnosis/arena_use.h"

#include <algorithm>

namespace strop {
namespace {

// With the plan's own steps and offsets.
std::vector<ArenaBlock> BlocksOf(const Plan& plan) {
  const Program& program = plan.program;
  const std::vector<uint64_t>& offsets = plan.memory.arena.offsets;
  const std::vector<int>& block_of = plan.memory.slot_blocks;
  const auto step_count = static_cast<int>(program.steps.size());
  // By slot. Those that no step writes stay empty.
  std::vector<ArenaBlock> blocks(program.slots.size());
  const auto whole_of = [&](int slot) {
    return program.slots[slot].whole >= 0 ? program.slots[slot].whole : slot;
  };
  for (int i = 0; i < step_count; ++i) {
    const Step& step = program.steps[i];
    for (const int slot : step.inputs) {
      if (slot < 0) continue;
      // An output that is computed in place takes over the input's memory.
      const bool is_overwritten = plan.memory.overwritten_inputs[i] >= 0 &&
                                  block_of[slot] == block_of[step.outputs.front()];
      blocks[whole_of(slot)].last_node = is_overwritten ? i - 1 : program.EndOf(i);
    }
    for (const int slot : step.outputs) {
      if (program.slots[slot].stays_in_tiles) continue;
      ArenaBlock& block = blocks[whole_of(slot)];
      if (block.size == 0) {
        block = {i, i, static_cast<size_t>(offsets[block_of[slot]]),
                 static_cast<size_t>(program.slots[whole_of(slot)].byte_size)};
      }
      block.last_node = i;
    }
    blocks.push_back(
        {i, i, static_cast<size_t>(offsets[i]), static_cast<size_t>(step.scratch_bytes), true});
  }
  for (const ProgramOutput& output : program.outputs)
    blocks[output.slot].last_node = step_count - 1;
  std::erase_if(blocks, [](const ArenaBlock& block) { return block.size == 0; });
  return blocks;
}

}  // namespace

ArenaUse::ArenaUse(const PlanList& plans) {
  for (const auto& plan : plans) {
    const auto first_node = static_cast<int>(live_bytes.size());
    live_bytes.resize(live_bytes.size() + plan->program.steps.size());
    for (ArenaBlock block : BlocksOf(*plan)) {
      block.node += first_node;
      block.last_node += first_node;
      block.offset += bytes;
      for (int node = block.node; node <= block.last_node; ++node) live_bytes[node] += block.size;
      blocks.push_back(block);
    }
    bytes += plan->memory.arena.total;
  }
}

int ArenaUse::PeakNode() const {
  return static_cast<int>(std::ranges::max_element(live_bytes) - live_bytes.begin());
}

std::vector<ArenaBlock> ArenaUse::AliveAt(int node) const {
  std::vector<ArenaBlock> alive;
  std::ranges::copy_if(blocks, std::back_inserter(alive), [&](const ArenaBlock& block) {
    return block.node <= node && node <= block.last_node;
  });
  std::ranges::stable_sort(alive, std::greater(), &ArenaBlock::size);
  return alive;
}

}  // namespace strop
