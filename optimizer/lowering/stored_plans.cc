#include "optimizer/lowering/stored_plans.h"

#include <algorithm>
#include <array>

#include "kernels/core/cpu_class.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// Why the plan does not suit this release, CPU or oneDNN; nothing if it does.
std::optional<PlanVerdict> MachineMismatch(const StoredPlan& plan) {
  if (plan.version != kStoredPlanVersion) return PlanVerdict::kOtherVersion;
  const CpuClass& cpu = ThisCpuClass();
  if (plan.cpu != cpu.name && (plan.threads != 0 || cpu.lesser.empty() || plan.cpu != cpu.lesser)) {
    return PlanVerdict::kOtherCpu;
  }
  if (!plan.onednn.empty() && plan.onednn != LibraryVersion(Backend::kOneDnn))
    return PlanVerdict::kOtherOneDnn;
  return std::nullopt;
}

std::optional<Placement> PlacementOf(const StoredStep& step, const Problem& plain) {
  const auto kind = static_cast<Placement::Kind>(step.placement);
  if (kind > Placement::Kind::kView) return std::nullopt;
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
std::optional<Choice> ChoiceOf(const StoredStep& step, const Node& node) {
  const Problem plain = Problem::Of(node);
  const std::optional<Placement> placement = PlacementOf(step, plain);
  std::optional<Choice> choice = placement ? Place(node, plain, *placement) : std::nullopt;
  if (!choice || choice->is_view()) return choice;
  choice->tuned = step.tuned;
  choice->tunable = step.tunable;
  for (const KernelDef& kernel : KernelsFor(node.op->id)) {
    if (kernel.backend != static_cast<Backend>(step.backend) || kernel.variant != step.variant)
      continue;
    if (!ReadsInputLayout(kernel, choice->problem) || !kernel.Estimate(choice->problem).ok())
      continue;
    choice->kernel = &kernel;
    return choice;
  }
  return std::nullopt;
}

std::optional<Program> Follow(const StoredPlan& plan, const Graph& graph, int threads,
                              WeightCache& weights) {
  if (plan.steps.size() != graph.nodes().size() || plan.fingerprint != FingerprintOf(graph)) {
    return std::nullopt;
  }
  // Prepare as on the CPU that the plan was made for, so that kernels pick the vector widths that
  // the stored weights were packed for.
  const CpuScope cpu({.splits_vectors = plan.splits_vectors});
  const ThreadScope scope(threads);
  Schedule schedule{.threads = threads};
  schedule.choices.reserve(plan.steps.size());
  std::vector<Bytes> adopted;
  for (const Node& node : graph.nodes()) {
    const StoredStep& step = plan.steps[schedule.choices.size()];
    std::optional<Choice> choice = ChoiceOf(step, node);
    if (!choice) return std::nullopt;
    for (const PackedWeights& packed : step.weights) {
      const Problem& problem = choice->problem;
      if (!problem.has_input(packed.input) || !problem.input(packed.input).constant) continue;
      adopted.push_back(
          weights.Adopt(problem.input(packed.input).constant, packed.descriptor, packed.bytes));
    }
    schedule.choices.push_back(*std::move(choice));
  }
  absl::StatusOr<Program> program = Lower(graph, std::move(schedule), weights);
  if (!program.ok()) return std::nullopt;
  return *std::move(program);
}

bool HasMeasuredNode(const Graph& graph, const LoweringOptions& options, int threads) {
  const ThreadScope scope(threads);
  return options.measured != nullptr && std::ranges::any_of(graph.nodes(), [&](const Node& node) {
           const Problem plain = Problem::Of(node);
           return IsConvOrGemm(plain) && !options.measured->For(plain).empty();
         });
}

}  // namespace

absl::string_view ReasonFor(PlanVerdict verdict) {
  constexpr std::array<absl::string_view, 9> kReasons = {
      "another release of Strop made it",
      "it is for another class of CPU",
      "it needs another version of oneDNN",
      "a back end or a layout was asked for",
      "it is for other input sizes, or another signature, precision or branch",
      "it was tuned for another thread count",
      "another plan, or the tuning cache, suits this machine better",
      "it does not fit the graph, or this build lacks one of its kernels",
      ""};
  return kReasons[static_cast<int>(verdict)];
}

bool SuitsThisMachine(const StoredPlan& plan) { return !MachineMismatch(plan); }

// FNV-1a, except that a dimension is mixed in whole instead of byte by byte.
uint64_t FingerprintOf(const Graph& graph) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&](uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
  for (const Node& node : graph.nodes()) {
    for (const char letter : node.op->name()) mix(static_cast<uint8_t>(letter));
    for (const char letter : node.name) mix(static_cast<uint8_t>(letter));
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value* value : *values) {
        if (value == nullptr) continue;
        mix(static_cast<uint8_t>(value->type.element));
        for (const Dim& size : *value->type.shape) mix(size.value());
      }
    }
  }
  return hash;
}

std::optional<Program> FollowStoredPlan(absl::Span<const StoredPlan> plans, absl::string_view stage,
                                        const Graph& graph, const LoweringOptions& options,
                                        int threads, WeightCache& weights,
                                        std::vector<PlanVerdict>& verdicts) {
  threads = ThreadsWorthUsing(graph, threads);
  const auto judge = [&](const StoredPlan& plan) {
    if (const std::optional<PlanVerdict> mismatch = MachineMismatch(plan)) return *mismatch;
    if (options.has_preference()) return PlanVerdict::kPreference;
    if (stage.empty() || plan.stage != stage) return PlanVerdict::kOtherStage;
    const bool suits = plan.threads == 0 || plan.threads == static_cast<uint32_t>(threads);
    return suits ? PlanVerdict::kOutranked : PlanVerdict::kOtherThreads;
  };
  for (const StoredPlan& plan : plans) verdicts.push_back(judge(plan));

  enum Rank : uint8_t { kTuned, kThisClass, kLesserClass };
  const auto rank_of = [](const StoredPlan& plan) {
    return plan.threads != 0 ? kTuned : plan.cpu == ThisCpuClass().name ? kThisClass : kLesserClass;
  };
  for (const Rank rank : {kTuned, kThisClass, kLesserClass}) {
    for (size_t i = 0; i < plans.size(); ++i) {
      if (verdicts[i] != PlanVerdict::kOutranked || rank_of(plans[i]) != rank) continue;
      if (rank != kTuned && HasMeasuredNode(graph, options, threads)) return std::nullopt;
      std::optional<Program> program = Follow(plans[i], graph, threads, weights);
      verdicts[i] = program ? PlanVerdict::kFollowed : PlanVerdict::kMisfit;
      if (program) return program;
    }
  }
  return std::nullopt;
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
