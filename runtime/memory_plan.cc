#include "runtime/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "schema/graph/op_def.h"
#include "schema/ops/movement/slicing.h"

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
  const Operand& operand = step.problem.input(input);
  const Operand& output = step.problem.output();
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
    if (step.is_view() || !(appends || step.problem.op->updates_input)) continue;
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

MemoryPlan PlanMemory(const Program& program) {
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
      if (!MayOverwrite(step, input)) continue;
      plan.overwritten_inputs[i] = input;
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

  plan.arena = AssignArenaOffsets(blocks);
  plan.stacking = Stacking(blocks, plan.arena);
  std::vector<uint64_t> sizes;
  sizes.reserve(blocks.size());
  for (const Lifetime& block : blocks) sizes.push_back(block.size);
  plan.stacking.Place(sizes, plan.arena);
  return plan;
}

}  // namespace strop
