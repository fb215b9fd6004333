#include "runtime/bound_plan.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "kernels/kernel_search.h"
#include "optimizer/lowering/placement.h"
#include "runtime/donor.h"
#include "runtime/parts_in_place.h"
#include "schema/graph/op_def.h"
#include "schema/support/memory_budget.h"

namespace strop {
namespace {

// Without a message, it allocates nothing.
absl::Status Misfit() { return absl::InternalError(""); }

absl::Status CheckArenaFits(uint64_t bytes) {
  if (sizeof(void*) == 4 && bytes > uint64_t{PTRDIFF_MAX}) {
    return Unsupported("the model's tensors take ", bytes,
                       " bytes at once, which is more than a 32-bit CPU can address");
  }
  const MemoryBudget& budget = *BudgetScope::Current();
  if (budget.Allows(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the model's tensors take ",
                                                   DescribeBytes(bytes), " at once, which is past ",
                                                   budget.DescribeLimit()));
}

[[gnu::noinline]] absl::Status CheckMayGoOn(const RunContext& context) {
  if (context.cancelled->load(std::memory_order_relaxed)) {
    return absl::CancelledError("the run was cancelled");
  }
  if (context.clock && context.clock->Seconds() > context.most_seconds) {
    return absl::DeadlineExceededError(
        absl::StrCat("the run passed its time limit of ", context.most_seconds, " s"));
  }
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status FailureOf(const Step& step, const absl::Status& status) {
  // A group names the step that failed itself.
  if (step.group >= 0) return status;
  return WithContext(status, DescribeNode(step.name, step.problem.op->name()));
}

// Whether a tensor of the sizes `whole` starts with the bytes of one of the sizes `part`, which
// differ along one axis at most.
bool StartsWith(const Dims& whole, const Dims& part) {
  const auto axis = std::ranges::mismatch(whole, part).in1 - whole.begin();
  return axis == std::ssize(whole) || ElementCount(DimSpan(whole).first(axis)) == 1 ||
         ElementCount(part) == 0;
}

// Setting a thread count takes longer than a small loop body does, so most plans on one thread skip
// it.
class StepThreads {
 public:
  StepThreads(int threads, bool uses_onednn) {
    if (threads == 1 && !uses_onednn) return;
    threads_.emplace(threads);
    team_.emplace(uses_onednn);
  }

 private:
  std::optional<ThreadScope> threads_;
  std::optional<OpenMpTeamScope> team_;
};

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)),
      program_(plan_->program),
      sizes_(program_.sizes),
      target_(program_.target),
      steps_(program_.steps.size()),
      has_work_(steps_.size()),
      scales_(program_.scaled_workloads.size()),
      block_bytes_(plan_->memory.blocks.size()),
      arena_(plan_->memory.arena),
      is_outside_(program_.slots.size()),
      donors_(program_.slots.size()),
      slots_(program_.slots.size()) {
  working_.reserve(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = program_.steps[i];
    BoundStep& bound = steps_[i];
    if (!step.dynamic_operands.empty()) bound.resized = std::make_unique<Problem>(step.problem);
    bound.problem = bound.resized ? bound.resized.get() : &step.problem;
    bound.kernel = &bound.own_kernel;
    bound.def = step.def;
    bound.flushes_subnormals = step.flushes_subnormals() && step.group < 0;
    bound.ends_group = step.group >= 0 && program_.groups[step.group].last == static_cast<int>(i);
    bound.dirties_spare_channels = step.dirties_spare_channels;
    for (const Step* each : {&step, step.twin >= 0 ? &program_.steps[step.twin] : nullptr}) {
      if (each == nullptr) continue;
      for (const DynamicOperand& operand : each->dynamic_operands) watches_.Watch(operand.value);
    }
    watches_.End();
    uses_onednn_ |= !step.is_view() && step.def->backend == Backend::kOneDnn;
  }
  groups_.reserve(program_.groups.size());
  for (const TileGroup& group : program_.groups) groups_.emplace_back(program_, group);
  ListOperands();
  for (const ProgramOutput& output : program_.outputs)
    results_.push_back({output.type, output.dims});
}

void BoundPlan::ListOperands() {
  std::vector<bool> changes(slots_.size());
  std::fill_n(changes.begin(), program_.input_count, true);
  const auto may_move = [&](int slot) {
    if (!changes[slot]) movable_slots_.push_back(slot);
    changes[slot] = true;
  };
  for (const ProgramOutput& output : program_.outputs) {
    if (output.writer >= 0) may_move(output.slot);
  }
  for (const std::vector<int>& chain : plan_->memory.updates) {
    for (const int step : chain) may_move(program_.steps[step].outputs.front());
  }
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    const int whole = program_.slots[slot].whole;
    if (whole < 0) continue;
    parts_.push_back({slot, whole});
    changes[slot] = changes[whole];
  }
  if (!parts_.empty()) part_offsets_.resize(slots_.size());
  size_t count = 0;
  for (const Step& step : program_.steps) count += step.inputs.size() + step.outputs.size();
  operands_.resize(count);
  operand_slots_.reserve(count);
  uint32_t next = 0;
  const auto list = [&](const std::vector<int>& slots) {
    const absl::Span<void* const> part(operands_.data() + next, slots.size());
    for (const int slot : slots) {
      const uint32_t operand = next++;
      if (slot < 0) continue;
      operand_slots_.push_back({operand, static_cast<uint32_t>(slot)});
      if (changes[slot]) std::swap(operand_slots_[changing_operands_++], operand_slots_.back());
    }
    return part;
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const absl::Span<void* const> inputs = list(program_.steps[i].inputs);
    steps_[i].inputs = {inputs.data(), inputs.size()};
    steps_[i].outputs = list(program_.steps[i].outputs);
  }
}

absl::Status BoundPlan::Bind(TensorRefs inputs, bool takes_far_sizes) {
  is_bound_ = false;
  placed_in_ = nullptr;
  if (!sizes_.Bind(inputs) || !LayoutsHold()) return Misfit();
  is_near_ = true;
  if (!program_.scaled_workloads.empty()) {
    const Workload workload = PresentWorkload();
    is_near_ = workload.IsNear(program_.workload);
    if (!is_near_ && !takes_far_sizes) return Misfit();
    const int threads = workload.ThreadsWorthUsing(plan_->requested_threads);
    if (std::exchange(target_.threads, threads) != threads) {
      for (size_t i = 0; i < steps_.size(); ++i) watches_.SetDone(i, 0);
      if (threads > program_.target.threads && !workers_) workers_.emplace(threads);
    }
  }
  STROP_RETURN_IF_ERROR(BindSteps());
  PlaceBlocks();
  STROP_RETURN_IF_ERROR(CheckArenaFits(arena_.total));
  for (size_t i = 0; i < results_.size(); ++i) {
    const int value = program_.outputs[i].value;
    if (value >= 0) results_[i].dims = sizes_[value].dims;
  }
  is_bound_ = true;
  return absl::OkStatus();
}

void BoundPlan::ForgetSizes() {
  if (!program_.sizes.is_dynamic) return;
  is_bound_ = false;
  sizes_.Forget();
}

bool BoundPlan::LayoutsHold() const {
  return std::ranges::all_of(program_.guards, [&](const LayoutGuard& guard) {
    const Dims& source = sizes_[guard.source].dims;
    if (guard.source == guard.target) {
      return SameBytes(source, guard.source_layout, guard.target_layout);
    }
    if (ElementCount(source) == 0) return true;
    const Dims& target = sizes_[guard.target].dims;
    const std::optional<Layout> layout = ReshapedLayout(source, target, guard.source_layout);
    return layout && SameBytes(target, *layout, guard.target_layout);
  });
}

Workload BoundPlan::PresentWorkload() {
  Workload workload = program_.fixed_workload;
  for (size_t i = 0; i < scales_.size(); ++i) {
    const auto& [value, per_element] = program_.scaled_workloads[i];
    if (sizes_.changes()[value] > counted_) {
      scales_[i] = static_cast<double>(ElementCount(sizes_[value].dims));
    }
    workload.Add(per_element, scales_[i]);
  }
  counted_ = sizes_.epoch();
  return workload;
}

absl::Status BoundPlan::BindSteps() {
  const StepThreads threads(uses_onednn_ ? target_.threads : 1, uses_onednn_);
  working_.clear();
  for (uint32_t i = 0; i < steps_.size(); ++i) {
    const Step& step = program_.steps[i];
    if (watches_.done(i) == 0 || watches_.IsStale(i, sizes_.changes())) {
      // The last step of a group binds it, and so follows all of them.
      if (step.group >= 0 && !steps_[i].ends_group) watches_.SetDone(program_.EndOf(i), 0);
      if (!step.is_view()) STROP_RETURN_IF_ERROR(BindStep(i));
      if (steps_[i].ends_group && !BindGroup(i)) return Misfit();
      watches_.SetDone(i, sizes_.epoch());
    }
    if (step.group < 0 ? has_work_[i] != 0 : steps_[i].ends_group) working_.push_back(i);
  }
  return absl::OkStatus();
}

// Whether the step's twin, which is bound already, has the same problem and its usual kernel.
bool BoundPlan::MatchesTwin(const Step& step) const {
  if (step.twin < 0 || steps_[step.twin].def != step.def) return false;
  // The steps of a group are bound only in bands.
  if (step.group >= 0 || program_.steps[step.twin].group >= 0) return false;
  const auto is_same = [&](const DynamicOperand& a, const DynamicOperand& b) {
    return sizes_.AreSame(a.value, b.value);
  };
  return std::ranges::equal(step.dynamic_operands, program_.steps[step.twin].dynamic_operands,
                            is_same);
}

void BoundPlan::Resize(size_t index) {
  for (const auto& [number, value, order] : program_.steps[index].dynamic_operands) {
    if (sizes_.changes()[value] <= watches_.done(index)) continue;
    const BoundSizes::Known& known = sizes_[value];
    Problem& problem = *steps_[index].resized;
    const bool is_input = number < std::ssize(problem.inputs);
    Operand& operand =
        is_input ? problem.inputs[number] : problem.outputs[number - problem.inputs.size()];
    order.Apply(known.dims, operand.dims);
    if (is_input && operand.known) operand.Know(known.contents);
  }
}

absl::Status BoundPlan::BindStep(size_t index) {
  const Step& step = program_.steps[index];
  const MemoryPlan& memory = plan_->memory;
  BoundStep& bound = steps_[index];
  const BoundStep* twin = MatchesTwin(step) ? &steps_[step.twin] : nullptr;
  if (twin != nullptr) {
    bound.problem = twin->problem;
    bound.kernel = twin->kernel;
  } else if (bound.resized != nullptr) {
    // Its own problem has not followed the sizes while it had its twin's.
    if (bound.kernel != &bound.own_kernel) watches_.SetDone(index, 0);
    bound.problem = bound.resized.get();
    bound.kernel = &bound.own_kernel;
    Resize(index);
  }
  watches_.SetDone(index, 0);
  const Problem& problem = *bound.problem;
  if (step.awaits_elements && !problem.has_empty_operand()) return Misfit();
  const int overwritten = memory.overwritten_inputs[index];
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Slot& slot = program_.slots[step.outputs[i]];
    if (slot.stays_in_tiles || slot.whole >= 0) continue;
    const uint64_t bytes = problem.output(i).byte_size();
    if (i == 0 && overwritten >= 0) {
      // At these sizes the input may be broadcast.
      if (bytes != 0 && bytes != problem.input(overwritten).byte_size()) return Misfit();
      continue;
    }
    // A kernel's tables may grow with its output.
    STROP_RETURN_IF_ERROR(CheckArenaFits(bytes));
    block_bytes_[memory.slot_blocks[step.outputs[i]]] = bytes;
  }
  if (step.has_parts_in_place) LocateParts(index);
  bound.def = step.def;
  if (step.group >= 0) {
    has_work_[index] = 1;
    return absl::OkStatus();
  }
  if (twin == nullptr) {
    const absl::Status status = bound.own_kernel.Bind(*step.def, step.kernel, problem, target_);
    if (!status.ok() && !BindAnotherKernel(index)) {
      return WithContext(status, DescribeNode(step.name, problem.op->name()));
    }
  }
  block_bytes_[index] = bound.kernel->scratch_bytes();
  has_work_[index] = bound.kernel->is_idle() ? 0 : 1;
  return absl::OkStatus();
}

bool BoundPlan::BindGroup(size_t last) {
  BoundGroup& group = groups_[program_.steps[last].group];
  const auto whole = [&](int index) {
    const BoundStep& bound = steps_[index];
    return BoundGroup::WholeStep{bound.problem, bound.def, bound.inputs, bound.outputs};
  };
  if (!group.Bind(whole, target_)) return false;
  block_bytes_[last] = group.scratch_bytes();
  return true;
}

// Some sizes, such as an empty input, are too rare for the fast kernels to take. The step's other
// kernels may do, unless they would have to be compiled.
bool BoundPlan::BindAnotherKernel(size_t index) {
  const Step& step = program_.steps[index];
  if (step.kernel.packed_inputs != 0 || step.problem.output().pitch != 0) return false;
  BoundStep& bound = steps_[index];
  const Problem& problem = *bound.problem;
  const int overwritten = plan_->memory.overwritten_inputs[index];
  const EstimatedKernel best = QuickestAmong(problem, target_, [&](const KernelDef& def) {
    return &def != step.def && def.compile == nullptr && ReadsInputLayout(def, problem) &&
           (overwritten < 0 || problem.op->elementwise || def.in_place_input == overwritten);
  });
  if (best.def == nullptr) return false;
  bound.def = best.def;
  return bound.own_kernel.Bind(*best.def, step.kernel, problem, target_).ok();
}

void BoundPlan::LocateParts(size_t index) {
  const Problem& problem = *steps_[index].problem;
  const auto [operands, slots] = PartsOf(program_.steps[index], problem);
  uint64_t offset = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].pitch != 0) part_offsets_[slots[i]] = offset;
    offset += PartExtent(problem, operands[i]);
  }
}

void BoundPlan::PlaceBlocks() {
  const MemoryPlan& memory = plan_->memory;
  placed_in_ = nullptr;
  placed_bytes_ = block_bytes_;
  for (const int slot : movable_slots_) {
    if (is_outside_[slot] != 0) placed_bytes_[memory.slot_blocks[slot]] = 0;
  }
  // A step that works in place makes several slots share a block.
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const int block = memory.slot_blocks[slot];
    if (block < 0 || program_.slots[slot].whole >= 0) continue;
    if (is_outside_[slot] == 0) placed_bytes_[block] = block_bytes_[block];
  }
  memory.stacking.Place(placed_bytes_, arena_);
}

// No step writes to an input, unless it is donated. So the cast is safe.
void BoundPlan::Direct(TensorRefs inputs, absl::Span<const OutputTarget* const> targets) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    slots_[i] = const_cast<void*>(inputs[i]->data);
    donors_[i] = inputs[i]->donor;
  }
  for (const int slot : movable_slots_) {
    slots_[slot] = nullptr;
    donors_[slot] = nullptr;
  }
  for (const std::vector<int>& chain : plan_->memory.updates) UpdateInPlace(chain);
  for (size_t i = 0; i < targets.size(); ++i) {
    const int slot = program_.outputs[i].slot;
    results_[i].donor = donors_[slot];
    if (targets[i] == nullptr || program_.outputs[i].writer < 0 || slots_[slot] != nullptr)
      continue;
    const auto& [data, capacity, buffer] = *targets[i];
    if (buffer == nullptr && data == nullptr) continue;
    const size_t bytes = results_[i].byte_size();
    slots_[slot] = buffer != nullptr ? buffer->Grow(bytes) : capacity >= bytes ? data : nullptr;
  }
  bool has_changed = false;
  for (const int slot : movable_slots_) {
    const uint8_t is_outside = slots_[slot] != nullptr ? 1 : 0;
    has_changed |= std::exchange(is_outside_[slot], is_outside) != is_outside;
  }
  if (has_changed) PlaceBlocks();
}

void BoundPlan::UpdateInPlace(const std::vector<int>& chain) {
  const int input = program_.steps[chain.front()].inputs.front();
  Donor* donor = donors_[input];
  bool can = donor != nullptr && donor->has_one_reader();
  for (const int step : chain) {
    BoundStep& bound = steps_[step];
    bound.undo = nullptr;
    can = can && StartsWith(bound.problem->output().dims, bound.problem->input().dims) &&
          (bound.def->in_place_input == 0 || bound.def->backend == Backend::kReference);
  }
  if (!can) return;
  std::byte* memory = donor->Take(steps_[chain.front()].problem->input().byte_size(),
                                  steps_[chain.back()].problem->output().byte_size());
  if (memory == nullptr) return;
  slots_[input] = memory;
  for (const int step : chain) {
    const int slot = program_.steps[step].outputs.front();
    slots_[slot] = memory;
    donors_[slot] = donor;
    steps_[step].undo = donor->undo();
  }
}

absl::Status BoundPlan::Run(const RunContext& context, std::byte* arena) {
  const size_t moved = placed_in_ == arena ? changing_operands_ : operand_slots_.size();
  PlaceSlots(arena);
  for (const auto [slot, whole] : parts_) {
    slots_[slot] = static_cast<std::byte*>(slots_[whole]) + part_offsets_[slot];
  }
  for (size_t i = 0; i < results_.size(); ++i) results_[i].data = slots_[program_.outputs[i].slot];
  for (size_t i = 0; i < moved; ++i) {
    operands_[operand_slots_[i].operand] = slots_[operand_slots_[i].slot];
  }
  return context.observer != nullptr ? RunSteps<true>(context, arena)
                                     : RunSteps<false>(context, arena);
}

// No step writes to a constant, or to what binding has computed. So the casts are safe.
void BoundPlan::PlaceSlots(std::byte* arena) {
  const std::vector<int>& blocks = plan_->memory.slot_blocks;
  if (std::exchange(placed_in_, arena) == arena) {
    for (const int slot : movable_slots_) {
      if (is_outside_[slot] == 0) slots_[slot] = arena + arena_.offsets[blocks[slot]];
    }
    return;
  }
  for (size_t i = program_.input_count; i < slots_.size(); ++i) {
    if (is_outside_[i] != 0) continue;
    const Slot& slot = program_.slots[i];
    slots_[i] = blocks[i] >= 0  ? arena + arena_.offsets[blocks[i]]
                : slot.constant ? const_cast<void*>(slot.constant->data())
                                : const_cast<std::byte*>(sizes_[slot.evaluated].contents);
  }
}

[[gnu::noinline]] absl::Status BoundPlan::RunStep(size_t index, const KernelCall& call) const {
  const Step& step = program_.steps[index];
  if (step.group >= 0) {
    if (!steps_[index].ends_group) return absl::OkStatus();
    return groups_[step.group].Run(call.scratch, /*is_timed=*/true);
  }
  STROP_RETURN_IF_ERROR(steps_[index].kernel->Run(call));
  if (!step.dirties_spare_channels) return absl::OkStatus();
  for (size_t i = 0; i < step.makes.size(); ++i) {
    const auto& [id, name, operand, slot] = step.makes[i];
    const Dims& dims =
        operand.dynamic_axes != 0 ? sizes_[program_.sizes.index_of[id]].dims : operand.dims;
    ZeroSpareChannels(operand.type, dims, operand.layout, call.outputs[i]);
  }
  return absl::OkStatus();
}

// A template, so that runs without an observer pay nothing for it. Flattened, since a tiny model
// spends much of its time here, even in a build for size.
template <bool kObserved>
[[gnu::flatten]] absl::Status BoundPlan::RunSteps(const RunContext& context, std::byte* arena) {
  const StepThreads threads(target_.threads, uses_onednn_);
  std::optional<FloatModeScope> flushing;
  if constexpr (kObserved) context.observer->EnterPlan(*this);
  const size_t count = kObserved ? steps_.size() : working_.size();
  for (size_t next = 0; next < count; ++next) {
    if (context.clock || context.cancelled->load(std::memory_order_relaxed)) {
      STROP_RETURN_IF_ERROR(CheckMayGoOn(context));
    }
    const size_t i = kObserved ? next : working_[next];
    const BoundStep& bound = steps_[i];
    const KernelCall call{*bound.problem, bound.inputs, bound.outputs, arena + arena_.offsets[i],
                          bound.undo};
    if (!bound.flushes_subnormals) {
      flushing.reset();
    } else if (!flushing) {
      flushing.emplace(FlushingFloatMode());
    }
    if (!kObserved && bound.ends_group) {
      STROP_RETURN_IF_ERROR(groups_[program_.steps[i].group].Run(call.scratch, /*is_timed=*/false));
      continue;
    }
    const absl::Status status = kObserved                      ? context.observer->RunStep(i, call)
                                : bound.dirties_spare_channels ? RunStep(i, call)
                                                               : bound.kernel->Run(call);
    if (!status.ok()) return FailureOf(program_.steps[i], status);
  }
  // So that a Loop with an empty body can be cancelled.
  return CheckMayGoOn(context);
}

std::shared_ptr<const Plan> BoundPlan::Snapshot() const {
  if (!program_.sizes.is_dynamic) return plan_;
  auto plan = std::make_shared<Plan>(*plan_);
  Program& program = plan->program;
  program.target = target_;
  for (int i = 0; i < std::ssize(program.sizes.values); ++i) {
    program.sizes.values[i].dims = sizes_[i].dims;
  }
  const auto resize = [&](int id, Operand& operand) {
    if (operand.dynamic_axes != 0) operand.dims = sizes_[program.sizes.index_of[id]].dims;
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = program.steps[i];
    const BoundStep& bound = steps_[i];
    for (StepValue& value : step.makes) resize(value.id, value.operand);
    resize(step.makes.empty() ? step.reads.front() : step.makes.front().id, step.result);
    if (!step.reads.empty()) resize(step.reads.front(), step.argument);
    // A twin's problem has the same sizes, and constants of the same contents.
    step.problem = *bound.problem;
    for (Operand& input : step.problem.inputs) {
      // The next binding would change them.
      if (!input.known || input.constant) continue;
      input.known = Bytes::CopyOf(input.known.get(), input.byte_size()).shared();
    }
    step.def = bound.def;
    step.has_work = HasWork(i);
    step.scratch_bytes = block_bytes_[i];
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      program.slots[step.outputs[k]].byte_size = step.problem.output(k).byte_size();
    }
  }
  for (size_t i = 0; i < block_bytes_.size(); ++i) plan->memory.blocks[i].size = placed_bytes_[i];
  plan->memory.arena = arena_;
  return plan;
}

}  // namespace strop
