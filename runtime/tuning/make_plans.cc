#include "runtime/tuning/make_plans.h"

#include <algorithm>

#include "kernels/core/processor.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/lowering/stored_plans.h"

namespace strop {
namespace {

StoredStep StepToStore(const Choice& choice, const Node& node, const WeightCache& weights) {
  const Layout& layout = choice.placement.layout;
  StoredStep step{.backend = static_cast<uint8_t>(choice.kernel->backend),
                  .variant = std::string(choice.kernel->variant),
                  .placement = static_cast<uint8_t>(choice.placement.kind),
                  .block = static_cast<uint8_t>(layout.block()),
                  .tuned = choice.tuned,
                  .tunable = choice.tunable};
  if (!layout.is_plain() && layout.block() == 0) {
    const Dims order = layout.Order(PlacedRank(Problem::Of(node), choice.placement.kind));
    step.order.assign(order.begin(), order.end());
  }
  for (uint32_t input = 0; input < choice.problem.inputs.size(); ++input) {
    const Constant& source = choice.problem.input(input).constant;
    if (!source) continue;
    for (auto& [descriptor, bytes] : weights.FormsOf(source)) {
      step.weights.push_back({input, std::move(descriptor), std::move(bytes), source});
    }
  }
  return step;
}

// Holds the weights in every form that the kernels want at any of the thread counts.
absl::StatusOr<StoredPlan> PlanToStore(const PlannedStage& stage, const Schedule& schedule,
                                       absl::Span<const int> thread_counts, WeightCache& weights) {
  std::vector<Program> programs;
  for (const int threads : thread_counts) {
    STROP_ASSIGN_OR_RETURN(programs.emplace_back(),
                           Lower(stage.graph, {schedule.choices, threads}, weights));
  }
  StoredPlan plan{.splits_vectors = SplitsWidestVectors(),
                  .stage = stage.name,
                  .fingerprint = FingerprintOf(stage.graph)};
  for (const Node& node : stage.graph.nodes()) {
    const Choice& choice = schedule.choices[plan.steps.size()];
    if (choice.kernel->backend == Backend::kOneDnn) plan.onednn = LibraryVersion(Backend::kOneDnn);
    plan.steps.push_back(StepToStore(choice, node, weights));
  }
  return plan;
}

}  // namespace

absl::StatusOr<std::vector<StoredPlan>> MakeTunedPlans(absl::Span<const PlannedStage> stages,
                                                       const LoweringOptions& options,
                                                       int threads) {
  std::vector<StoredPlan> plans;
  WeightCache weights;
  for (const PlannedStage& stage : stages) {
    if (stage.name.empty()) continue;
    STROP_ASSIGN_OR_RETURN(const Schedule schedule, ChooseKernels(stage.graph, options, threads));
    STROP_ASSIGN_OR_RETURN(plans.emplace_back(),
                           PlanToStore(stage, schedule, {schedule.threads}, weights));
    plans.back().cpu = std::string(ThisCpuClass().name);
    plans.back().threads = schedule.threads;
  }
  return plans;
}

absl::StatusOr<std::vector<StoredPlan>> MakeTargetPlans(absl::Span<const PlannedStage> stages,
                                                        const CpuClass& target) {
  if (!HasBackend(Backend::kSimd)) {
    return Unsupported("planning for another CPU takes one with SSE4.2 or NEON");
  }
  const CpuScope cpu({.foreign = &target});
  std::vector<StoredPlan> plans;
  WeightCache weights;
  for (const PlannedStage& stage : stages) {
    if (stage.name.empty()) continue;
    STROP_ASSIGN_OR_RETURN(const Schedule schedule, ChooseKernels(stage.graph, {}, 1));
    STROP_ASSIGN_OR_RETURN(plans.emplace_back(), PlanToStore(stage, schedule, {1}, weights));
    plans.back().cpu = std::string(target.name);
  }
  return plans;
}

void MergePlans(std::vector<StoredPlan> added, std::vector<StoredPlan>& plans) {
  for (StoredPlan& plan : added) {
    std::erase_if(plans, [&](const StoredPlan& old) {
      return old.version != plan.version ||
             (old.cpu == plan.cpu && old.threads == plan.threads && old.stage == plan.stage);
    });
    plans.push_back(std::move(plan));
  }
}

}  // namespace strop
