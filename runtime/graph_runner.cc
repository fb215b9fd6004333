#include "runtime/graph_runner.h"

#include <algorithm>

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "runtime/bound_plan.h"
#include "runtime/control_runner.h"
#include "runtime/donor.h"
#include "runtime/output_sizes.h"
#include "schema/ops/control_flow.h"
#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"

namespace strop {

struct GraphRunner::StageState {
  // The most recently used first. They share the arena.
  std::vector<std::unique_ptr<BoundPlan>> plans;
  Buffer arena;
  size_t arena_bytes_used = 0;
  std::vector<const TensorRef*> inputs;
  // Pairs of an output of the stage, and the output of the graph that it is.
  std::vector<std::pair<int, int>> graph_outputs;
  std::vector<const OutputTarget*> targets;
  std::vector<std::unique_ptr<ControlRunner>> controls;
};

GraphRunner::GraphRunner(Planner& planner, std::shared_ptr<const StagedGraph> graph)
    : planner_(&planner),
      graph_(std::move(graph)),
      stages_(graph_->stages.size()),
      registers_(graph_->reads.size()),
      output_in_(registers_.size(), -1),
      results_(graph_->outputs.size()) {
  for (int i = 0; i < std::ssize(graph_->outputs); ++i) output_in_[graph_->outputs[i]] = i;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const WiredStage& wired = graph_->stages[i];
    StageState& stage = stages_[i];
    stage.inputs.resize(wired.inputs.size());
    stage.targets.resize(wired.cut.outputs.size());
    for (int k = 0; k < std::ssize(stage.targets); ++k) {
      const int output = output_in_[wired.first_output + k];
      if (output >= 0) stage.graph_outputs.emplace_back(k, output);
    }
    for (const ControlStep& control : wired.controls) {
      stage.controls.push_back(ControlRunner::For(planner, control));
    }
  }
}

GraphRunner::~GraphRunner() = default;
GraphRunner::GraphRunner(GraphRunner&&) noexcept = default;

absl::StatusOr<BoundPlan*> GraphRunner::Bind(size_t index, const RunContext& context) {
  StageState& stage = stages_[index];
  const WiredStage& wired = graph_->stages[index];
  std::ranges::transform(wired.inputs, stage.inputs.begin(),
                         [&](Register input) { return registers_[input]; });
  stages_used_ = index;
  BoundPlan* plan = stage.plans.empty() ? nullptr : stage.plans.front().get();
  if (plan == nullptr || !plan->IsBoundTo(stage.inputs) ||
      (!plan->is_near() && !context.keeps_plans)) {
    STROP_ASSIGN_OR_RETURN(plan, BindAny(index, context));
  }
  stages_used_ = index + 1;
  Register output = wired.first_output;
  for (const TensorRef& result : plan->results()) registers_[output++] = &result;
  return plan;
}

// Tries the session's own plans, then the model's others, and then a new one.
absl::StatusOr<BoundPlan*> GraphRunner::BindAny(size_t index, const RunContext& context) {
  StageState& stage = stages_[index];
  auto& plans = stage.plans;
  const FloatModeScope mode(DefaultFloatMode());
  const auto bind = [&](BoundPlan& plan) {
    if (context.observer == nullptr) return plan.Bind(stage.inputs, context.keeps_plans);
    const Stopwatch binding;
    absl::Status status = plan.Bind(stage.inputs, context.keeps_plans);
    context.observer->CountBinding(binding.Seconds());
    return status;
  };
  for (auto plan = plans.begin(); plan != plans.end(); ++plan) {
    if (!bind(**plan).ok()) continue;
    std::rotate(plans.begin(), plan, plan + 1);
    return plans.front().get();
  }
  PlanList misfits;
  for (const auto& plan : plans) misfits.push_back(plan->plan());
  while (true) {
    STROP_ASSIGN_OR_RETURN(const Planner::Found found,
                           planner_->Find(graph_, index, stage.inputs, context.threads, misfits));
    auto plan = std::make_unique<BoundPlan>(found.plan);
    const absl::Status status = bind(*plan);
    if (status.ok()) {
      if (plans.size() == kMostPlansPerStage) plans.pop_back();
      return plans.insert(plans.begin(), std::move(plan))->get();
    }
    if (found.is_new) {
      return status.message().empty() ? absl::InternalError("a plan does not fit its own example")
                                      : status;
    }
    misfits.push_back(found.plan);
  }
}

absl::StatusOr<bool> GraphRunner::Prepare(TensorRefs inputs, int threads,
                                          absl::Span<TensorRef> outputs) {
  std::ranges::copy(inputs, registers_.begin());
  STROP_ASSIGN_OR_RETURN(const BoundPlan* plan, Bind(0, {threads}));
  return PredictOutputs(*graph_, inputs, plan->results(), outputs);
}

// Only for a graph that a run enters, since a folded constant may be large.
void GraphRunner::LoadConstants() {
  constants_.reserve(graph_->constants.size());
  while (constants_.size() < graph_->constants.size()) {
    const auto& [index, constant, is_read] = graph_->constants[constants_.size()];
    const Tensor owner = is_read ? planner_->Load(constant) : Tensor();
    registers_[index] =
        &constants_.emplace_back(TensorRef{constant.type(), constant.dims(), owner.data()}, owner)
             .first;
  }
}

void GraphRunner::ExpectReads(Register first, size_t count) const {
  for (size_t i = first; i < first + count; ++i) {
    if (Donor* donor = registers_[i]->donor) donor->AddReads(graph_->reads[i]);
  }
}

void GraphRunner::CountReads(const std::vector<Register>& read) const {
  for (const Register i : read) {
    if (i >= 0 && registers_[i]->donor != nullptr) registers_[i]->donor->AddReads(-1);
  }
}

absl::Status GraphRunner::RunStage(size_t index, const RunContext& context,
                                   absl::Span<const OutputTarget> targets) {
  STROP_ASSIGN_OR_RETURN(BoundPlan * plan, Bind(index, context));
  StageState& stage = stages_[index];
  const WiredStage& wired = graph_->stages[index];
  for (const auto& [own, output] : stage.graph_outputs) {
    stage.targets[own] = targets.empty() ? nullptr : &targets[output];
  }
  plan->Direct(stage.inputs, stage.targets);
  const size_t bytes = plan->arena_bytes();
  if (bytes > stage.arena.capacity()) stage.arena_bytes_used = 0;
  std::byte* arena = stage.arena.Grow(bytes);
  if (bytes > stage.arena_bytes_used) {
    const ThreadScope threads(plan->plan()->program.target.threads);
    BudgetScope::Current()->pool().Prepare(arena + stage.arena_bytes_used,
                                           bytes - stage.arena_bytes_used);
    stage.arena_bytes_used = bytes;
  }
  STROP_RETURN_IF_ERROR(plan->Run(context, arena));
  CountReads(wired.inputs);
  ExpectReads(wired.first_output, stage.targets.size());
  for (size_t i = 0; i < stage.controls.size(); ++i) {
    STROP_RETURN_IF_ERROR(RunControl(wired.controls[i], *stage.controls[i], context, targets));
  }
  return absl::OkStatus();
}

absl::Status GraphRunner::RunControl(const ControlStep& step, ControlRunner& runner,
                                     const RunContext& context,
                                     absl::Span<const OutputTarget> targets) {
  const size_t count = step.node->outputs.size();
  // A branch takes over the reading of its inputs. A loop may read them again in each iteration.
  const bool is_if = step.node->Is(op::kIf);
  if (is_if) {
    CountReads(step.inputs);
    for (size_t i = 0; i < count; ++i) {
      const int output = targets.empty() ? -1 : output_in_[step.first_output + i];
      runner.SetTarget(i, output >= 0 ? targets[output] : OutputTarget());
    }
  }
  STROP_RETURN_IF_ERROR(runner.Run(absl::MakeSpan(registers_), context));
  if (!is_if) CountReads(step.inputs);
  ExpectReads(step.first_output, count);
  return absl::OkStatus();
}

absl::StatusOr<TensorRefs> GraphRunner::Run(TensorRefs inputs, const RunContext& context,
                                            absl::Span<const OutputTarget> targets) {
  std::ranges::copy(inputs, registers_.begin());
  if (constants_.size() < graph_->constants.size()) LoadConstants();
  ExpectReads(0, inputs.size());
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    STROP_RETURN_IF_ERROR(RunStage(stage, context, targets));
  }
  CountReads(graph_->outputs);
  std::ranges::transform(graph_->outputs, results_.begin(),
                         [&](Register output) { return registers_[output]; });
  return results_;
}

void GraphRunner::ListPlans(PlanList& plans) const {
  for (size_t i = 0; i < stages_used_; ++i) {
    plans.push_back(stages_[i].plans.front()->Snapshot());
    for (const auto& control : stages_[i].controls) {
      if (const GraphRunner* entered = control->entered()) entered->ListPlans(plans);
    }
  }
}

void GraphRunner::ForgetSizes() {
  for (StageState& stage : stages_) {
    for (const auto& plan : stage.plans) plan->ForgetSizes();
    for (const auto& control : stage.controls) control->ForgetSizes();
  }
}

}  // namespace strop
