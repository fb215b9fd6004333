#include "optimizer/lowering/stored_plans.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"

#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "optimizer/lowering/candidates.h"
#include "optimizer/lowering/layout_assignment.h"
#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// Why the plan does not suit this release, CPU or oneDNN; nothing if it does.
std::optional<PlanVerdict> MachineMismatch(const StoredPlan& plan) {
  if (plan.version != kStoredPlanVersion) return PlanVerdict::kOtherVersion;
  const InstructionSet* cpu = &CpuClassOf(HostTarget().features);
  while (plan.cpu != cpu->cpu_class && plan.threads == 0 && cpu->accepts_lesser_plans) --cpu;
  if (plan.cpu != cpu->cpu_class) return PlanVerdict::kOtherCpu;
  if (!plan.onednn.empty() && plan.onednn != LibraryVersion(Backend::kOneDnn))
    return PlanVerdict::kOtherOneDnn;
  return std::nullopt;
}

std::optional<Placement> PlacementOf(const StoredStep& step, const Problem& plain) {
  const auto kind = static_cast<Placement::Kind>(step.placement);
  if (kind > Placement::Kind::kKeysFirst) return std::nullopt;
  const int64_t rank = PlacedRank(plain, kind);
  if (step.block != 0) {
    if ((step.block != 8 && step.block != 16) || rank < 3 || rank > 5) return std::nullopt;
    return Placement{kind, Layout::Blocked(step.block)};
  }
  const Dims order(step.order.begin(), step.order.end());
  if (!order.empty() && !std::ranges::is_permutation(order, AllAxes(rank))) return std::nullopt;
  return Placement{kind, Layout::Ordered(order)};
}

// Rebuilds a stored choice with the checks of kernel selection, so that a damaged plan cannot name
// a kernel or a layout that the node does not support.
std::optional<Choice> ChoiceOf(const StoredStep& step, const Node& node, const Target& target) {
  const Problem plain = Problem::Of(node);
  const std::optional<Placement> placement = PlacementOf(step, plain);
  std::optional<Choice> choice = placement ? Place(node, plain, *placement, target) : std::nullopt;
  if (!choice || choice->is_view()) return choice;
  choice->tuned = step.tuned;
  choice->tunable = step.tunable;
  for (const KernelDef& kernel : KernelsFor(node.op->id)) {
    if (kernel.backend != static_cast<Backend>(step.backend) || kernel.variant != step.variant)
      continue;
    if (!ReadsInputLayout(kernel, choice->problem) ||
        !kernel.Estimate(choice->problem, target).ok())
      continue;
    choice->kernel = &kernel;
    return choice;
  }
  return std::nullopt;
}

// A plan may have been made at other sizes than the example's. Where those gave the stage other
// nodes, or allowed a choice that these do not, the layouts are searched again around the stored
// choices for convolutions and GEMMs.
absl::Status FillGaps(const Graph& graph, Schedule& schedule) {
  STROP_ASSIGN_OR_RETURN(auto candidates, ListCandidates(graph, {}, schedule.target));
  for (size_t i = 0; i < candidates.size(); ++i) {
    Choice& stored = schedule.choices[i];
    if (stored.kernel != nullptr && IsConvOrGemm(stored.problem))
      candidates[i] = {std::move(stored)};
  }
  schedule.choices = AssignLayouts(graph, std::move(candidates), schedule.target);
  return absl::OkStatus();
}

std::optional<Program> Follow(const StoredPlan& plan, const PlannedStage& stage, Target target,
                              bool has_other_sizes, WeightCache& weights) {
  if (plan.fingerprint != stage.fingerprint) return std::nullopt;
  // As on the CPU that the plan was made for, so that kernels pick the vector widths that the
  // stored weights were packed for.
  if (target.Has(feature::kAvx512)) {
    target.core = plan.splits_vectors ? CoreKind::kSplitsVectors : CoreKind::kUsual;
  }
  const Example& example = stage.example;
  HashMap<uint64_t, const StoredStep*> steps;
  for (const StoredStep& step : plan.steps) steps[step.node] = &step;
  Schedule schedule{.target = target};
  schedule.choices.reserve(example.node_keys.size());
  std::vector<Bytes> adopted;
  bool has_gaps = false;
  for (const Node& node : example.graph.nodes()) {
    const StoredStep* step = steps[example.node_keys[schedule.choices.size()]];
    std::optional<Choice> choice = step != nullptr ? ChoiceOf(*step, node, target) : std::nullopt;
    has_gaps |= !choice;
    const Problem& problem =
        schedule.choices.emplace_back(choice ? *std::move(choice) : Choice()).problem;
    if (step == nullptr) continue;
    for (const PackedWeights& packed : step->weights) {
      if (!problem.has_input(packed.input) || !problem.input(packed.input).constant) continue;
      adopted.push_back(
          weights.Adopt(problem.input(packed.input).constant, packed.descriptor, packed.bytes));
    }
  }
  if (has_gaps && (!has_other_sizes || !FillGaps(example.graph, schedule).ok())) {
    return std::nullopt;
  }
  absl::StatusOr<Program> program = Lower(example, std::move(schedule), weights);
  if (!program.ok()) return std::nullopt;
  return *std::move(program);
}

bool HasMeasuredNode(const Graph& graph, const LoweringOptions& options, const Target& target) {
  return options.measured != nullptr && std::ranges::any_of(graph.nodes(), [&](const Node& node) {
           const Problem plain = Problem::Of(node);
           return IsConvOrGemm(plain) && !options.measured->For(plain, target).empty();
         });
}

}  // namespace

absl::string_view ReasonFor(PlanVerdict verdict) {
  constexpr std::array<absl::string_view, 9> kReasons = {
      "another release of Strop made it",
      "it is for another class of CPU",
      "it needs another version of oneDNN",
      "a back end or a layout was asked for",
      "it is for far other input sizes, or another signature, precision or branch",
      "it was tuned for another thread count",
      "another plan, or the tuning cache, suits this machine better",
      "it does not fit the graph, or this build lacks one of its kernels",
      ""};
  return kReasons[static_cast<int>(verdict)];
}

bool SuitsThisMachine(const StoredPlan& plan) { return !MachineMismatch(plan); }

std::optional<Program> FollowStoredPlan(absl::Span<const StoredPlan> plans,
                                        const PlannedStage& stage, const LoweringOptions& options,
                                        int threads, WeightCache& weights,
                                        std::vector<PlanVerdict>& verdicts) {
  const Graph& graph = stage.example.graph;
  const Target target = TargetFor(graph, options, threads);
  const Workload workload =
      stage.example.sizes.is_dynamic ? Workload::Of(graph, target) : Workload();
  const auto judge = [&](const StoredPlan& plan) {
    if (const std::optional<PlanVerdict> mismatch = MachineMismatch(plan)) return *mismatch;
    if (options.has_preference()) return PlanVerdict::kPreference;
    if (!absl::StartsWith(plan.stage, stage.name) ||
        (workload.operations > 0 && !workload.IsNear({.operations = plan.operations}))) {
      return PlanVerdict::kOtherStage;
    }
    const bool suits = plan.threads == 0 || plan.threads == static_cast<uint32_t>(target.threads);
    return suits ? PlanVerdict::kOutranked : PlanVerdict::kOtherThreads;
  };
  for (const StoredPlan& plan : plans) verdicts.push_back(judge(plan));

  // Tuned plans come first, and then the classes from the highest down.
  static constexpr ptrdiff_t kTuned = 0;
  const auto rank_of = [](const StoredPlan& plan) {
    if (plan.threads != 0) return kTuned;
    const absl::Span<const InstructionSet> sets = InstructionSets();
    return sets.end() - std::ranges::find(sets, plan.cpu, &InstructionSet::cpu_class);
  };
  // Within a rank, the nearest sizes come first.
  const auto order_of = [&](const StoredPlan& plan) {
    const auto [least, most] = std::minmax(plan.operations, workload.operations);
    return std::pair(rank_of(plan), workload.operations > 0 ? (most + 1) / (least + 1) : 1);
  };
  while (true) {
    std::optional<size_t> best;
    for (size_t i = 0; i < plans.size(); ++i) {
      if (verdicts[i] != PlanVerdict::kOutranked) continue;
      if (!best || order_of(plans[i]) < order_of(plans[*best])) best = i;
    }
    if (!best || (rank_of(plans[*best]) != kTuned && HasMeasuredNode(graph, options, target))) {
      return std::nullopt;
    }
    const bool has_other_sizes = order_of(plans[*best]).second != 1;
    std::optional<Program> program = Follow(plans[*best], stage, target, has_other_sizes, weights);
    verdicts[*best] = program ? PlanVerdict::kFollowed : PlanVerdict::kMisfit;
    if (program) return program;
  }
}

std::vector<Bytes> AdoptSharedWeights(absl::Span<const StoredPlan> plans, WeightCache& weights) {
  std::vector<Bytes> adopted;
  for (const StoredPlan& plan : plans) {
    if (MachineMismatch(plan)) continue;
    for (const StoredStep& step : plan.steps) {
      for (const PackedWeights& packed : step.weights) {
        if (!packed.source) continue;
        adopted.push_back(weights.Adopt(packed.source, packed.descriptor, packed.bytes));
      }
    }
  }
  return adopted;
}

}  // namespace strop
