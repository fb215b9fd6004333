#include "runtime/parts_in_place.h"

#include <algorithm>

#include "optimizer/lowering/slot_uses.h"
#include "runtime/memory_plan.h"
#include "schema/ops/axes.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// These keep the search linear in the size of the program.
constexpr int kFarthestPart = 64;
constexpr size_t kMostParts = 16;

bool Joins(const Problem& problem) { return problem.Is(op::kConcat); }

bool IsCandidate(const Step& step) {
  return !step.is_view() && step.group < 0 && !step.dirties_spare_channels &&
         (Joins(step.problem) || step.problem.Is(op::kSplit)) &&
         step.inputs.size() + step.outputs.size() <= kMostParts &&
         !step.problem.has_empty_operand();
}

class PartPlacer {
 public:
  explicit PartPlacer(Program& program)
      : program_(program),
        uses_(SlotUses(program)),
        has_parts_(uses_.size()),
        alive_(BytesAliveByStep(ListBlocks(program).blocks)),
        peak_(std::ranges::max(alive_)) {}

  void Place(int index) {
    Step& step = program_.steps[index];
    const bool joins = Joins(step.problem);
    const int whole = joins ? step.outputs.front() : step.inputs.front();
    const Operand& operand = joins ? step.problem.output() : step.problem.input();
    const int64_t axis = WrapAxis(AxisOf(step.problem), operand.rank());
    const bool is_one_run = ElementCount(DimSpan(operand.dims).first(axis)) == 1 &&
                            (operand.dynamic_axes & ((1U << axis) - 1)) == 0;
    const bool joins_channels = joins && axis + 1 == operand.rank() && !operand.IsDynamic(axis);
    // State that is updated in place starts from an input, and has memory of its own.
    if (!IsFresh(step.inputs.front()) || !(is_one_run || joins_channels)) return;
    if (program_.slots[whole].whole >= 0) return;

    const int64_t pitch = ElementCount(DimSpan(operand.dims).subspan(axis));
    const absl::Span<const int> slots = PartsOf(step, step.problem).slots;
    std::vector<int> parts;
    for (size_t i = 0; i < slots.size(); ++i) {
      const int slot = slots[i];
      if (!IsFresh(slot) || uses_[slot].is_output || has_parts_[slot] ||
          program_.slots[slot].whole >= 0 || std::ranges::count(slots, slot) > 1 ||
          Reach(slot, index, joins) > kFarthestPart) {
        continue;
      }
      if (is_one_run || CanBePitched(slot, step.problem.input(i))) parts.push_back(slot);
    }
    // The whole must exist for as long as any part does, so the farthest are given up first.
    std::ranges::stable_sort(parts, {}, [&](int slot) { return Reach(slot, index, joins); });
    while (!parts.empty() && !Reserve(whole, parts)) parts.pop_back();
    if (parts.empty()) return;

    has_parts_[whole] = true;
    step.has_parts_in_place = true;
    step.has_work = parts.size() < slots.size();
    for (const int slot : parts) {
      program_.slots[slot].whole = whole;
      const size_t i = std::ranges::find(slots, slot) - slots.begin();
      (joins ? step.problem.inputs[i] : step.problem.outputs[i]).pitch = pitch;
      if (!is_one_run) program_.steps[uses_[slot].writer].problem.outputs.front().pitch = pitch;
    }
  }

 private:
  // Whether a step writes all of it to the arena.
  bool IsFresh(int slot) const {
    if (slot < 0 || uses_[slot].writer < 0) return false;
    const Step& writer = program_.steps[uses_[slot].writer];
    return !writer.problem.op->updates_input && !Joins(writer.problem);
  }

  int Reach(int slot, int step, bool joins) const {
    return std::max(joins ? step - uses_[slot].writer : 0, uses_[slot].last - step);
  }

  bool CanBePitched(int slot, const Operand& part) const {
    return uses_[slot].reads == 1 && program_.steps[uses_[slot].writer].CanWriteInto(part);
  }

  // Counts the whole as alive in place of its parts, unless that passes the peak.
  bool Reserve(int whole, const std::vector<int>& parts) {
    int first = static_cast<int>(program_.steps.size());
    int last = 0;
    for (const int slot : parts) {
      first = std::min(first, uses_[slot].writer);
      last = std::max(last, uses_[slot].last);
    }
    const auto bytes_at = [&](int slot, int step) -> uint64_t {
      const SlotUse& use = uses_[slot];
      const bool is_alive = use.writer <= step && (step <= use.last || use.is_output);
      return is_alive ? AlignUp(program_.slots[slot].byte_size) : 0;
    };
    std::vector<uint64_t> alive(alive_.begin() + first, alive_.begin() + last + 1);
    for (int step = first; step <= last; ++step) {
      uint64_t& bytes = alive[step - first];
      bytes += AlignUp(program_.slots[whole].byte_size) - bytes_at(whole, step);
      for (const int slot : parts) bytes -= std::min(bytes, bytes_at(slot, step));
      if (bytes > peak_) return false;
    }
    std::ranges::copy(alive, alive_.begin() + first);
    return true;
  }

  Program& program_;
  // By slot.
  const std::vector<SlotUse> uses_;
  std::vector<bool> has_parts_;
  // By step.
  std::vector<uint64_t> alive_;
  const uint64_t peak_;
};

}  // namespace

void KeepPartsInPlace(Program& program) {
  if (std::ranges::none_of(program.steps, IsCandidate)) return;
  PartPlacer placer(program);
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    if (IsCandidate(program.steps[i])) placer.Place(i);
  }
  // Their problems now differ by more than their tensors.
  for (Step& step : program.steps) {
    if (step.twin < 0) continue;
    if (step.has_parts_in_place || program.steps[step.twin].has_parts_in_place) step.twin = -1;
  }
}

Parts PartsOf(const Step& step, const Problem& problem) {
  return Joins(problem) ? Parts{problem.inputs, step.inputs} : Parts{problem.outputs, step.outputs};
}

uint64_t PartExtent(const Problem& problem, const Operand& part) {
  const int64_t axis = WrapAxis(AxisOf(problem), part.rank());
  return ElementCount(DimSpan(part.dims).subspan(axis)) * SizeOf(part.type);
}

}  // namespace strop
