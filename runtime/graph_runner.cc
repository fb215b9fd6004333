#include "runtime/graph_runner.h"

#include <algorithm>

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "runtime/control_runner.h"
#include "schema/graph/op_def.h"
#include "schema/os/pages.h"

namespace strop {
namespace {

// A session caches a Frame for this many input shapes, and switches among them without a lock or an
// allocation.
constexpr size_t kMostFramesPerStage = 8;
// A frame that holds more is dropped when the session switches to other shapes, so that the model's
// cache can evict its plan.
constexpr uint64_t kMostBytesOfIdleFrame = 1 << 20;

bool FlushesSubnormals(const Problem& problem) {
  return problem.op->flushes_subnormals && !problem.strictness.keeps_subnormals;
}

}  // namespace

// What one session needs to run one plan.
class GraphRunner::Frame {
 public:
  explicit Frame(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {
    const Program& program = plan_->program;
    slots_.resize(program.slots.size());
    for (const Step& step : program.steps) {
      uses_onednn_ |= step.kernel.run && step.def->backend == Backend::kOneDnn;
      states_.push_back(step.kernel.new_state ? step.kernel.new_state() : nullptr);
      step_inputs_.resize(std::max(step_inputs_.size(), step.inputs.size()));
      step_outputs_.resize(std::max(step_outputs_.size(), step.outputs.size()));
    }
    for (const ProgramOutput& output : program.outputs) {
      results_.push_back({output.type, output.dims});
    }
    for (const ControlStep& control : plan_->controls) {
      controls_.push_back(ControlRunner::For(control));
      results_.resize(results_.size() + control.node.output_types.size());
    }
  }

  const Plan& plan() const { return *plan_; }
  const std::vector<std::unique_ptr<ControlRunner>>& controls() const { return controls_; }

  uint64_t held_bytes() const {
    uint64_t bytes = plan_->own_memory->held();
    for (const auto& control : controls_) bytes += control->held_bytes();
    return bytes;
  }

  // Gives the program's outputs, then those of the control steps.
  absl::StatusOr<absl::Span<const TensorRef>> Run(absl::Span<const TensorRef> inputs,
                                                  const RunContext& context,
                                                  absl::Span<const OutputTarget> targets,
                                                  std::byte* arena) {
    PlaceSlots(inputs, targets, arena);
    STROP_RETURN_IF_ERROR(context.observer != nullptr ? RunSteps<true>(context, arena)
                                                      : RunSteps<false>(context, arena));
    size_t next = 0;
    for (const ProgramOutput& output : plan_->program.outputs) {
      results_[next++].data = slots_[output.slot];
    }
    for (size_t i = 0; i < controls_.size(); ++i) {
      const size_t count = plan_->controls[i].node.output_types.size();
      STROP_RETURN_IF_ERROR(
          controls_[i]->Run(results_, context, absl::MakeSpan(results_).subspan(next, count)));
      next += count;
    }
    return results_;
  }

 private:
  void PlaceSlots(absl::Span<const TensorRef> inputs, absl::Span<const OutputTarget> targets,
                  std::byte* arena) {
    const Program& program = plan_->program;
    const std::vector<uint64_t>& offsets = plan_->memory.slot_offsets;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (offsets[i] != MemoryPlan::kOutsideArena) {
        slots_[i] = arena + offsets[i];
      } else {
        // Constants and graph inputs. No step writes to them, so the cast is safe.
        const std::optional<Tensor>& constant = program.slots[i].constant;
        slots_[i] = const_cast<void*>(constant ? constant->data() : inputs[i].data);
      }
    }
    for (size_t i = 0; i < targets.size(); ++i) {
      const int slot = program.outputs[i].slot;
      if (targets[i].data != nullptr && offsets[slot] != MemoryPlan::kOutsideArena &&
          targets[i].capacity >= program.slots[slot].byte_size) {
        slots_[slot] = targets[i].data;
      }
    }
  }

  // A template, so that runs without an observer pay nothing for it.
  template <bool kObserved>
  absl::Status RunSteps(const RunContext& context, std::byte* arena) {
    const Program& program = plan_->program;
    const ThreadScope threads(program.threads);
    const OpenMpTeamScope team(uses_onednn_);
    const FloatModeScope mode(DefaultFloatMode());
    bool flushes = false;
    if constexpr (kObserved) context.observer->EnterPlan(plan_, slots_);
    for (size_t i = 0;; ++i) {
      // Checked before the end of the steps, so that a Loop with an empty body can be cancelled.
      if (context.cancelled->load(std::memory_order_relaxed)) {
        return absl::CancelledError("the run was cancelled");
      }
      if (context.clock && context.clock->Seconds() > context.most_seconds) {
        return absl::DeadlineExceededError(
            absl::StrCat("the run passed its time limit of ", context.most_seconds, " s"));
      }
      if (i == program.steps.size()) return absl::OkStatus();
      const Step& step = program.steps[i];
      if (!kObserved && !step.kernel.run) continue;
      std::ranges::transform(step.inputs, step_inputs_.begin(),
                             [&](int slot) { return slot < 0 ? nullptr : slots_[slot]; });
      std::ranges::transform(step.outputs, step_outputs_.begin(),
                             [&](int slot) { return slots_[slot]; });
      const KernelCall call{step.problem,
                            {step_inputs_.data(), step.inputs.size()},
                            {step_outputs_.data(), step.outputs.size()},
                            arena + plan_->memory.scratch_offsets[i],
                            states_[i].get()};
      if (flushes != FlushesSubnormals(step.problem)) {
        flushes = !flushes;
        ExchangeFloatMode(flushes ? FlushingFloatMode() : DefaultFloatMode());
      }
      const absl::Status status =
          kObserved ? context.observer->RunStep(i, call) : step.kernel.run(call);
      if (!status.ok())
        return WithContext(status, DescribeNode(step.name, step.problem.op->name()));
    }
  }

  std::shared_ptr<const Plan> plan_;
  bool uses_onednn_ = false;
  std::vector<void*> slots_;
  std::vector<std::unique_ptr<KernelState>> states_;
  std::vector<const void*> step_inputs_;
  std::vector<void*> step_outputs_;
  std::vector<std::unique_ptr<ControlRunner>> controls_;
  std::vector<TensorRef> results_;
};

struct GraphRunner::Stage {
  // The most recently used first. They share the arena.
  std::vector<std::unique_ptr<Frame>> frames;
  Buffer arena;
};

GraphRunner::GraphRunner(const Planner& planner) : planner_(&planner) {}
GraphRunner::~GraphRunner() = default;
GraphRunner::GraphRunner(GraphRunner&&) noexcept = default;

absl::StatusOr<GraphRunner::Frame*> GraphRunner::FrameFor(size_t stage, const Planner& planner,
                                                          absl::Span<const TensorRef> inputs,
                                                          int threads) {
  if (stage == stages_.size()) stages_.emplace_back();
  auto& frames = stages_[stage].frames;
  const auto fits = [&](const auto& known) { return known->plan().Fits(planner, inputs, threads); };
  if (!frames.empty() && fits(frames.front())) {
    stages_used_ = stage + 1;
    return frames.front().get();
  }
  stages_used_ = stage;
  if (!frames.empty() && frames.front()->held_bytes() > kMostBytesOfIdleFrame) {
    frames.erase(frames.begin());
  }
  auto frame = std::ranges::find_if(frames, fits);
  if (frame == frames.end()) {
    STROP_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, planner.PlanFor(inputs, threads));
    if (frames.size() == kMostFramesPerStage) frames.pop_back();
    frame = frames.insert(frames.end(), std::make_unique<Frame>(std::move(plan)));
  }
  std::rotate(frames.begin(), frame, frame + 1);
  stages_used_ = stage + 1;
  return frames.front().get();
}

absl::StatusOr<const Plan*> GraphRunner::Prepare(absl::Span<const TensorRef> inputs, int threads) {
  STROP_ASSIGN_OR_RETURN(const Frame* frame, FrameFor(0, *planner_, inputs, threads));
  return &frame->plan();
}

absl::StatusOr<absl::Span<const TensorRef>> GraphRunner::Run(
    absl::Span<const TensorRef> inputs, const RunContext& context,
    absl::Span<const OutputTarget> targets) {
  absl::Span<const TensorRef> values = inputs;
  const Planner* planner = planner_;
  for (size_t stage = 0; planner != nullptr; ++stage) {
    STROP_ASSIGN_OR_RETURN(Frame * frame, FrameFor(stage, *planner, values, context.threads));
    const size_t arena_bytes = frame->plan().memory.arena_bytes;
    const bool grows = arena_bytes > stages_[stage].arena.capacity();
    std::byte* arena = stages_[stage].arena.Reserve(arena_bytes);
    if (grows) PrepareToWrite(arena, arena_bytes);
    planner = frame->plan().tail.get();
    const auto usable_targets = planner == nullptr ? targets : absl::Span<const OutputTarget>();
    STROP_ASSIGN_OR_RETURN(values, frame->Run(values, context, usable_targets, arena));
  }
  return values;
}

uint64_t GraphRunner::held_bytes() const {
  uint64_t bytes = 0;
  for (const Stage& stage : stages_) {
    bytes += stage.arena.capacity();
    for (const auto& frame : stage.frames) bytes += frame->held_bytes();
  }
  return bytes;
}

void GraphRunner::ListPlans(std::vector<const Plan*>& plans) const {
  for (size_t stage = 0; stage < stages_used_; ++stage) {
    const Frame& frame = *stages_[stage].frames.front();
    plans.push_back(&frame.plan());
    for (const auto& control : frame.controls()) {
      if (const GraphRunner* entered = control->entered()) entered->ListPlans(plans);
    }
  }
}

}  // namespace strop
