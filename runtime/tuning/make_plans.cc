#include "runtime/tuning/make_plans.h"

#include <algorithm>

#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/lowering/stored_plans.h"
#include "runtime/recording/record_plan.h"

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

// The cost model may have chosen layouts for kernels that a replay lacks. It is then made of those
// that suit the simd back end.
StoredReplay ReplayOf(const ModelDefinition& model, const Example& example, const Program& program,
                      WeightCache& weights) {
  absl::StatusOr<StoredReplay> replay = replay::RecordPlan(model, program, weights);
  const auto is_on_onednn = [](const Step& step) {
    return !step.is_view() && step.def->backend == Backend::kOneDnn;
  };
  // Beside oneDNN's, the weights would be in the file once more.
  if (!replay.ok() && !example.sizes.is_dynamic &&
      std::ranges::none_of(program.steps, is_on_onednn)) {
    const LoweringOptions options{.backend = Backend::kSimd, .target = program.target};
    absl::StatusOr<Schedule> schedule = ChooseKernels(example.graph, options, 1);
    absl::StatusOr<Program> other =
        schedule.ok() ? Lower(example, *std::move(schedule), weights) : schedule.status();
    if (other.ok()) replay = replay::RecordPlan(model, *std::move(other), weights);
  }
  return replay.ok() ? *std::move(replay)
                     : StoredReplay{.why_missing = std::string(replay.status().message())};
}

absl::StatusOr<StoredPlan> PlanToStore(const PlannedStage& stage, const ModelDefinition* replayed,
                                       const LoweringOptions& options, int threads,
                                       WeightCache& weights) {
  const Example& example = stage.example;
  STROP_ASSIGN_OR_RETURN(const Schedule schedule, ChooseKernels(example.graph, options, threads));
  // It keeps the packed weights in the cache.
  STROP_ASSIGN_OR_RETURN(const Program program, Lower(example, schedule, weights));
  const Target& target = schedule.target;
  StoredPlan plan{.cpu = std::string(CpuClassOf(target.features).cpu_class),
                  .splits_vectors = target.core == CoreKind::kSplitsVectors,
                  .threads = static_cast<uint32_t>(options.target ? 0 : target.threads),
                  .stage = stage.name,
                  .fingerprint = stage.fingerprint,
                  .operations = program.workload.operations};
  for (const Port& input : example.graph.inputs()) {
    absl::StrAppend(&plan.stage, " ", ToString(input.value->dims().value()));
  }
  for (const Node& node : example.graph.nodes()) {
    const size_t index = plan.steps.size();
    const Choice& choice = schedule.choices[index];
    if (choice.kernel->backend == Backend::kOneDnn) plan.onednn = LibraryVersion(Backend::kOneDnn);
    plan.steps.emplace_back(StepToStore(choice, node, weights)).node = example.node_keys[index];
  }
  if (replayed != nullptr) plan.replay = ReplayOf(*replayed, example, program, weights);
  return plan;
}

absl::StatusOr<std::vector<StoredPlan>> MakePlans(const ModelDefinition& model,
                                                  absl::Span<const PlannedStage> stages,
                                                  const LoweringOptions& options, int threads) {
  std::vector<StoredPlan> plans;
  WeightCache weights;
  for (const PlannedStage& stage : stages) {
    // A replay is of a whole model, so the first stage's plan has it, or says why not.
    const ModelDefinition* replayed = plans.empty() ? &model : nullptr;
    STROP_ASSIGN_OR_RETURN(plans.emplace_back(),
                           PlanToStore(stage, replayed, options, threads, weights));
  }
  return plans;
}

}  // namespace

absl::StatusOr<std::vector<StoredPlan>> MakeTunedPlans(const ModelDefinition& model,
                                                       absl::Span<const PlannedStage> stages,
                                                       const LoweringOptions& options,
                                                       int threads) {
  return MakePlans(model, stages, options, threads);
}

absl::StatusOr<std::vector<StoredPlan>> MakeTargetPlans(const ModelDefinition& model,
                                                        absl::Span<const PlannedStage> stages,
                                                        absl::string_view cpu_class) {
  if (!HasBackend(Backend::kSimd)) {
    return Unsupported("planning for another CPU takes one with SSE4.2 or NEON");
  }
  STROP_ASSIGN_OR_RETURN(const Target target, TargetOfClass(cpu_class));
  return MakePlans(model, stages, {.target = target}, 1);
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
