// One session's binding of a plan to its sizes, and the loop that runs the steps.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/bound_group.h"
#include "runtime/bound_sizes.h"
#include "runtime/plan.h"
#include "runtime/run_context.h"

namespace strop {

// Binding takes no lock, and allocates only where a kernel's parameters outgrow all earlier ones.
class BoundPlan {
 public:
  explicit BoundPlan(std::shared_ptr<const Plan> plan);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;

  const std::shared_ptr<const Plan>& plan() const { return plan_; }

  bool IsBoundTo(TensorRefs inputs) const { return is_bound_ && sizes_.Saw(inputs); }
  // An error means only that this plan does not fit, unless the inputs are its example. It fits
  // sizes that are far from the example's only if it `takes_far_sizes`.
  absl::Status Bind(TensorRefs inputs, bool takes_far_sizes);
  // Makes the next Bind do all that new sizes would take.
  void ForgetSizes();

  // The rest requires that Bind has succeeded.
  bool is_near() const { return is_near_; }
  // One for each of the program's outputs. They stay where they are, and Run sets their data.
  absl::Span<const TensorRef> results() const { return results_; }
  // Comes before each run. It decides which results lie outside the arena: in a donated input, or
  // in their target. `targets` has one entry for each result, which may be null.
  void Direct(TensorRefs inputs, absl::Span<const OutputTarget* const> targets);
  uint64_t arena_bytes() const { return arena_.total; }
  // The thread must be in the default float mode.
  absl::Status Run(const RunContext& context, std::byte* arena);

  // For observers. The addresses are valid during a run.
  bool HasWork(size_t step) const { return has_work_[step] != 0; }
  // A tile group runs at its last step, and times its steps.
  absl::Status RunStep(size_t index, const KernelCall& call) const;
  // The part of its group's latest run that a step took.
  double ShareOfGroup(int step) const { return groups_[program_.steps[step].group].ShareOf(step); }
  absl::Span<void* const> slots() const { return slots_; }
  // The plan as if the present sizes were its example.
  std::shared_ptr<const Plan> Snapshot() const;

 private:
  struct BoundStep {
    // The plan's own or `resized`, and `own_kernel`; or else both are its twin's.
    const Problem* problem = nullptr;
    const BoundKernel* kernel = nullptr;
    // Another than the plan's at sizes that that one declines.
    const KernelDef* def = nullptr;
    // Copies of what the plan says, which running need then not touch.
    bool flushes_subnormals = false;
    bool dirties_spare_channels = false;
    bool ends_group = false;
    UndoLog* undo = nullptr;
    // Parts of `operands_`.
    absl::Span<const void* const> inputs;
    absl::Span<void* const> outputs;
    std::unique_ptr<Problem> resized;
    BoundKernel own_kernel;
  };

  // An entry of `operands_`, and the slot whose address it holds.
  struct OperandSlot {
    uint32_t operand;
    uint32_t slot;
  };

  // A slot that lies in another.
  struct Part {
    int slot;
    int whole;
  };

  void ListOperands();
  bool LayoutsHold() const;
  Workload PresentWorkload();
  absl::Status BindSteps();
  bool MatchesTwin(const Step& step) const;
  void Resize(size_t index);
  absl::Status BindStep(size_t index);
  bool BindAnotherKernel(size_t index);
  bool BindGroup(size_t last);
  void LocateParts(size_t index);
  void PlaceBlocks();
  void UpdateInPlace(const std::vector<int>& chain);
  void PlaceSlots(std::byte* arena);
  template <bool kObserved>
  absl::Status RunSteps(const RunContext& context, std::byte* arena);

  const std::shared_ptr<const Plan> plan_;
  const Program& program_;
  bool uses_onednn_ = false;

  bool is_bound_ = false;
  bool is_near_ = false;
  BoundSizes sizes_;
  Target target_;
  // Only if the example was too small for threads, so that the model holds no lease for it.
  std::optional<ThreadPoolLease> workers_;
  std::vector<BoundStep> steps_;
  std::vector<BoundGroup> groups_;
  // By step.
  WatchLists watches_;
  std::vector<uint8_t> has_work_;
  // By Program::scaled_workloads: the value's elements, as of `counted_`.
  std::vector<double> scales_;
  Epoch counted_ = 0;
  // The steps that have work, and of a tile group only the last.
  std::vector<uint32_t> working_;
  // By block of MemoryPlan.
  std::vector<uint64_t> block_bytes_;
  // The same, with 0 for each block whose slots all lie outside the arena.
  std::vector<uint64_t> placed_bytes_;
  ArenaOffsets arena_;
  std::vector<Part> parts_;
  // By slot: where a part starts in its whole.
  std::vector<uint64_t> part_offsets_;
  // The slots in the arena that Direct may put elsewhere.
  std::vector<int> movable_slots_;
  // By slot: whether it did so for the latest run.
  std::vector<uint8_t> is_outside_;
  // By slot, for the inputs and what is made in their place.
  std::vector<Donor*> donors_;

  // Where `slots_` and `operands_` point; null after a binding.
  std::byte* placed_in_ = nullptr;
  std::vector<void*> slots_;
  // The addresses of each step's inputs and outputs in turn. They are kept from run to run, since
  // only those of the plan's own inputs and outputs change. These are first in `operand_slots_`.
  std::vector<void*> operands_;
  std::vector<OperandSlot> operand_slots_;
  size_t changing_operands_ = 0;
  std::vector<TensorRef> results_;
};

}  // namespace strop
