#include "runtime/memory_plan.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "schema/ops/op_def.h"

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

// Finds the blocks that are alive at some point of a range of steps without looking at all of them.
class AliveIndex {
 public:
  explicit AliveIndex(int steps) : buckets_(steps / kStepsPerBucket + 1) {}

  void Add(size_t block, const Lifetime& life) {
    for (int b = life.first / kStepsPerBucket; b <= life.last / kStepsPerBucket; ++b) {
      buckets_[b].push_back(block);
    }
  }

  std::vector<size_t> Overlapping(const Lifetime& life, absl::Span<const Lifetime> blocks) const {
    std::vector<size_t> found;
    for (int b = life.first / kStepsPerBucket; b <= life.last / kStepsPerBucket; ++b) {
      for (const size_t other : buckets_[b]) {
        // Each block counts only in the bucket where the overlap begins.
        const int start = std::max(life.first, blocks[other].first);
        if (start <= std::min(life.last, blocks[other].last) && start / kStepsPerBucket == b) {
          found.push_back(other);
        }
      }
    }
    return found;
  }

 private:
  static constexpr int kStepsPerBucket = 64;
  std::vector<std::vector<size_t>> buckets_;
};

// Bounds on the search for a better packing, which is part of starting up.
constexpr size_t kMostAttempts = 64;
constexpr size_t kMostPlacements = 16384;

// Each into the tightest gap among the blocks that it is alive with.
Packing PackInOrder(absl::Span<const Lifetime> blocks, absl::Span<const size_t> order) {
  Packing packing{std::vector<uint64_t>(blocks.size())};
  int steps = 0;
  for (const Lifetime& block : blocks) steps = std::max(steps, block.last);
  AliveIndex placed(steps);
  for (const size_t block : order) {
    const uint64_t size = AlignUp(blocks[block].size);
    std::vector<size_t> neighbours = placed.Overlapping(blocks[block], blocks);
    std::ranges::sort(neighbours, {}, [&](size_t other) { return packing.offsets[other]; });
    uint64_t end = 0;
    std::optional<std::pair<uint64_t, uint64_t>> tightest;  // Size and start of the gap.
    for (const size_t other : neighbours) {
      const uint64_t start = packing.offsets[other];
      if (start >= end + size && (!tightest || start - end < tightest->first)) {
        tightest = {start - end, end};
      }
      end = std::max(end, start + AlignUp(blocks[other].size));
    }
    packing.offsets[block] = tightest ? tightest->second : end;
    packing.total = std::max(packing.total, packing.offsets[block] + size);
    placed.Add(block, blocks[block]);
  }
  return packing;
}

}  // namespace

uint64_t MostBytesAlive(absl::Span<const Lifetime> blocks) {
  // By step, modulo the word.
  std::vector<uint64_t> growth;
  for (const Lifetime& block : blocks) {
    growth.resize(std::max<size_t>(growth.size(), block.last + 2));
    growth[block.first] += AlignUp(block.size);
    growth[block.last + 1] -= AlignUp(block.size);
  }
  std::partial_sum(growth.begin(), growth.end(), growth.begin());
  return growth.empty() ? 0 : std::ranges::max(growth);
}

// Largest first is usually the best there is. Where it is not, the block that reaches highest goes
// earlier in the next attempt.
Packing PackLifetimes(absl::Span<const Lifetime> blocks) {
  std::vector<size_t> order;
  for (size_t block = 0; block < blocks.size(); ++block) {
    if (blocks[block].size > 0) order.push_back(block);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].size > blocks[b].size; });
  const uint64_t least = MostBytesAlive(blocks);
  const uint64_t good_enough = least + least / 20;
  Packing latest = PackInOrder(blocks, order);
  Packing best = latest;
  // The same numbers everywhere. They keep the attempts from going round in circles.
  std::minstd_rand random;
  const size_t attempts = std::min(kMostAttempts, kMostPlacements / (order.size() + 1));
  for (size_t attempt = 0; attempt < attempts && best.total > good_enough; ++attempt) {
    const auto highest = std::ranges::max_element(
        order, {}, [&](size_t block) { return latest.offsets[block] + blocks[block].size; });
    const auto places = static_cast<size_t>(highest - order.begin());
    std::rotate(order.begin() + (attempt % 2 == 0 || places == 0 ? 0 : random() % places), highest,
                highest + 1);
    latest = PackInOrder(blocks, order);
    if (latest.total < best.total) best = latest;
  }
  return best;
}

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

  const Packing packing = PackLifetimes(blocks);
  MemoryPlan plan{.arena_bytes = packing.total, .least_bytes = MostBytesAlive(blocks)};
  plan.scratch_offsets.assign(packing.offsets.begin(),
                              packing.offsets.begin() + std::ssize(program.steps));
  for (const int block : block_of) {
    plan.slot_offsets.push_back(block < 0 ? MemoryPlan::kOutsideArena : packing.offsets[block]);
  }
  return plan;
}

}  // namespace strop
