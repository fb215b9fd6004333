#include "runtime/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "optimizer/lowering/slot_uses.h"
#include "schema/graph/op_def.h"
#include "schema/ops/movement/slicing.h"

namespace strop {
namespace {

// The step at which each slot is read for the last time. The program's outputs outlive them all.
std::vector<int> LastUses(const Program& program) {
  std::vector<int> last;
  last.reserve(program.slots.size());
  for (const SlotUse& use : SlotUses(program)) {
    last.push_back(use.is_output ? static_cast<int>(program.steps.size()) : use.last);
  }
  for (size_t slot = 0; slot < last.size(); ++slot) {
    const int whole = program.slots[slot].whole;
    if (whole >= 0) last[whole] = std::max(last[whole], last[slot]);
  }
  return last;
}

// Whether the slot is whole, and no step of the group but the last reads it. The others read ahead
// of the last, and into other threads' strips.
bool IsOnlyReadAtEnd(const Program& program, const TileGroup& group, int slot) {
  const auto holds = [&](int input) {
    return input == slot || (input >= 0 && program.slots[input].whole == slot);
  };
  const auto reads = [&](const Step& step) { return std::ranges::any_of(step.inputs, holds); };
  return !program.slots[slot].stays_in_tiles &&
         std::none_of(&program.steps[group.first], &program.steps[group.last], reads);
}

bool MayOverwrite(const Program& program, const Step& step, int input) {
  const auto is_part = [&](int slot) { return slot >= 0 && program.slots[slot].whole >= 0; };
  const auto is_part_of_input = [&](int slot) {
    return is_part(slot) && program.slots[slot].whole == step.inputs[input];
  };
  if (is_part(step.inputs[input]) || is_part(step.outputs.front()) ||
      std::ranges::any_of(step.inputs, is_part_of_input)) {
    return false;
  }
  const Operand& operand = step.problem.input(input);
  const Operand& output = step.problem.output();
  if (step.group >= 0 &&
      !IsOnlyReadAtEnd(program, program.groups[step.group], step.inputs[input])) {
    return false;
  }
  if (operand.byte_size() != output.byte_size()) return false;
  if (input == step.def->in_place_input) {
    return std::ranges::count(step.inputs, step.inputs[input]) == 1;
  }
  // An axis that is dynamic only in the output would broadcast this input at other sizes.
  return step.problem.op->elementwise && operand.type == output.type &&
         operand.dynamic_axes << (output.rank() - operand.rank()) == output.dynamic_axes;
}

// Appending leaves the old rows as they are, for later steps to read. Any other update must be the
// last to read them.
std::vector<std::vector<int>> FindUpdates(const Program& program,
                                          const std::vector<int>& last_use) {
  const int end = static_cast<int>(program.steps.size());
  // By slot: the input from which a chain of updates leads to it, and the last of those.
  std::vector<int> roots(program.slots.size(), -1);
  std::iota(roots.begin(), roots.begin() + program.input_count, 0);
  std::vector<int> updaters(program.slots.size(), -1);
  // By slot: the last step to read it, or an earlier slot of its chain.
  std::vector<int> chain_last_use = last_use;
  for (int i = 0; i < end; ++i) {
    const Step& step = program.steps[i];
    const bool appends = step.problem.Is(op::kConcat);
    if (step.is_view() || step.group >= 0 || !(appends || step.problem.op->updates_input)) continue;
    const int old = step.inputs.front();
    if (old < 0 || roots[old] < 0 || chain_last_use[old] > (appends ? end - 1 : i)) continue;
    const auto is_of_chain = [&](int slot) { return slot >= 0 && roots[slot] == roots[old]; };
    if (!appends && std::ranges::count_if(step.inputs, is_of_chain) > 1) continue;
    const int updated = step.outputs.front();
    updaters[updated] = i;
    roots[updated] = roots[old];
    chain_last_use[updated] = std::max(last_use[updated], chain_last_use[old]);
  }
  std::vector<std::vector<int>> updates;
  std::vector<bool> is_taken(program.input_count);
  for (const ProgramOutput& output : program.outputs) {
    if (updaters[output.slot] < 0 || is_taken[roots[output.slot]]) continue;
    is_taken[roots[output.slot]] = true;
    std::vector<int>& chain = updates.emplace_back();
    for (int slot = output.slot; updaters[slot] >= 0;) {
      chain.push_back(updaters[slot]);
      slot = program.steps[chain.back()].inputs.front();
    }
    std::ranges::reverse(chain);
  }
  return updates;
}

}  // namespace

MemoryPlan ListBlocks(const Program& program) {
  const std::vector<int> last_use = LastUses(program);
  MemoryPlan plan{.slot_blocks = std::vector<int>(program.slots.size(), -1),
                  .overwritten_inputs = std::vector<int>(program.steps.size(), -1),
                  .updates = FindUpdates(program, last_use)};
  std::vector<Lifetime>& blocks = plan.blocks;
  std::vector<int>& block_of = plan.slot_blocks;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    blocks.push_back({program.steps[i].scratch_bytes, i, i});
  }
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    const Step& step = program.steps[i];
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const int slot = step.inputs[input];
      if (slot < 0 || block_of[slot] < 0 || last_use[slot] != i) continue;
      if (!MayOverwrite(program, step, input)) continue;
      plan.overwritten_inputs[i] = input;
      block_of[step.outputs[0]] = block_of[slot];
      blocks[block_of[slot]].last = last_use[step.outputs[0]];
      break;
    }
    for (const int slot : step.outputs) {
      const int whole = program.slots[slot].whole >= 0 ? program.slots[slot].whole : slot;
      if (block_of[whole] < 0) {
        const Slot& made = program.slots[whole];
        block_of[whole] = static_cast<int>(blocks.size());
        blocks.push_back({made.stays_in_tiles ? 0 : made.byte_size, i, last_use[whole]});
      }
      block_of[slot] = block_of[whole];
    }
  }
  return plan;
}

MemoryPlan PlanMemory(const Program& program) {
  MemoryPlan plan = ListBlocks(program);
  const std::vector<Lifetime>& blocks = plan.blocks;
  plan.arena = AssignArenaOffsets(blocks);
  plan.stacking = Stacking(blocks, plan.arena);
  std::vector<uint64_t> sizes;
  sizes.reserve(blocks.size());
  for (const Lifetime& block : blocks) sizes.push_back(block.size);
  plan.stacking.Place(sizes, plan.arena);
  return plan;
}

}  // namespace strop
