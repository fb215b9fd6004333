#include "runtime/plan.h"

#include <algorithm>

#include "kernels/core/float_mode.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/lowering/start_memory.h"
#include "runtime/bound_group.h"
#include "runtime/parts_in_place.h"
#include "schema/graph/op_def.h"
#include "schema/os/process.h"
#include "schema/support/memory_budget.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Refuses a tensor that alone exceeds the memory limit. It runs before kernels are compiled, so
// that the error can name the node.
absl::Status CheckEachTensorFits(const Graph& graph) {
  const MemoryBudget& budget = *BudgetScope::Current();
  for (const Node& node : graph.nodes()) {
    for (const Value* output : node.outputs) {
      const Dims dims = output->dims().value();
      const uint64_t bytes = ElementCount(dims) * SizeOf(output->type.element);
      if (budget.Allows(bytes)) continue;
      return absl::ResourceExhaustedError(
          absl::StrCat(node.Describe(), ": its output of shape ", ToString(dims), " takes ",
                       DescribeBytes(bytes), ", which is past ", budget.DescribeLimit()));
    }
  }
  return absl::OkStatus();
}

// Leaves out the groups in which a kernel declines its bands.
void GroupSteps(Program& program, const LoweringOptions& options) {
  for (const TileGroup& group : ChooseTileGroups(program, options)) {
    if (program.target.is_host) {
      BoundGroup bound(program, group);
      const auto whole = [&](int step) {
        return BoundGroup::WholeStep{&program.steps[step].problem, program.steps[step].def};
      };
      if (!bound.Bind(whole, program.target)) continue;
      program.steps[group.last].scratch_bytes = bound.scratch_bytes();
    }
    AddTileGroup(program, group);
  }
}

// Trimming the heap walks all of it, and would take a tenth of a small model's start.
bool LeavesMuchOnHeap(const Program& program, const WeightCache& weights) {
  constexpr size_t kGarbagePerStep = 8 << 10;
  return program.steps.size() * kGarbagePerStep + weights.byte_size() >= size_t{1} << 20;
}

}  // namespace

Planner::Planner(LoweringOptions options, absl::Span<const StoredPlan> stored, bool frees_weights)
    : options_(std::move(options)), stored_(stored), weights_(frees_weights) {}

void Planner::AddSignature(std::shared_ptr<const Graph> graph, std::string name) {
  const std::lock_guard lock(mutex_);
  signatures_.push_back({std::move(graph), std::move(name)});
}

absl::StatusOr<std::shared_ptr<const StagedGraph>> Planner::StagesOf(
    size_t index, const std::vector<Feedback>& feedbacks) {
  const std::lock_guard lock(mutex_);
  Signature& signature = signatures_[index];
  for (const auto& [known, weak] : signature.staged) {
    if (auto staged = weak.lock(); staged != nullptr && known == feedbacks) return staged;
  }
  std::shared_ptr<const Graph> folded = signature.folded.lock();
  if (folded == nullptr) {
    const FloatModeScope mode(DefaultFloatMode());
    STROP_ASSIGN_OR_RETURN(folded, WithConstantsFolded(signature.graph));
    signature.folded = folded;
  }
  STROP_ASSIGN_OR_RETURN(
      auto staged,
      StagedGraph::Of(folded, signature.name + (feedbacks.empty() ? "" : " with state"),
                      feedbacks));
  std::erase_if(signature.staged, [](const auto& each) { return each.second.expired(); });
  signature.staged.emplace_back(feedbacks, staged);
  return staged;
}

absl::StatusOr<Planner::Found> Planner::Find(const std::shared_ptr<const StagedGraph>& graph,
                                             size_t stage, TensorRefs inputs, int threads,
                                             const PlanList& misfits) {
  const std::lock_guard lock(mutex_);
  const bool is_first = plans_.empty();
  const void* key = &graph->stages[stage];
  if (const auto known = plans_.find(key); known != plans_.end()) {
    for (const auto& plan : known->second) {
      if (plan->requested_threads == threads && std::ranges::count(misfits, plan) == 0) {
        return Found{plan};
      }
    }
  }
  const int packs_before = weights_.pack_count();
  // Lease the thread pool before compiling, so that the workers that pack the weights stay to run
  // the plan.
  auto workers = threads > (workers_ ? workers_->threads() : 1)
                     ? std::make_unique<ThreadPoolLease>(threads)
                     : nullptr;
  STROP_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, Compile(graph, stage, inputs, threads));
  if (workers != nullptr && plan->program.target.threads > 1) workers_ = std::move(workers);
  // Loading and packing free temporaries as large as the weights. Return those to the system.
  const bool was_stored = std::ranges::count(plan->verdicts, PlanVerdict::kFollowed) > 0;
  if (((is_first && !was_stored) || weights_.pack_count() > packs_before) &&
      LeavesMuchOnHeap(plan->program, weights_)) {
    ReturnFreeMemory();
  }
  PlanList& plans = plans_[key];
  if (plans.size() == kMostPlansPerStage) {
    plans.erase(plans.begin());
    weights_.Prune();
  }
  plans.push_back(plan);
  ++plan_count_;
  return Found{std::move(plan), true};
}

absl::StatusOr<std::shared_ptr<const Plan>> Planner::Compile(
    const std::shared_ptr<const StagedGraph>& graph, size_t index, TensorRefs inputs, int threads) {
  const Stopwatch planning;
  const FloatModeScope mode(DefaultFloatMode());
  std::vector<SizedInput> sized;
  for (const TensorRef* input : inputs) {
    if (index == 0) {
      STROP_RETURN_IF_ERROR(CheckInputDims(graph->graph->inputs()[sized.size()], input->dims));
    }
    sized.push_back({&input->dims, static_cast<const std::byte*>(input->data)});
  }
  const Stage& cut = graph->stages[index].cut;
  PlannedStage stage{absl::StrCat(graph->StageName(index), ":")};
  if (!stored_.empty() || observer_) stage.fingerprint = FingerprintOf(cut);
  STROP_ASSIGN_OR_RETURN(stage.example, Specialize(cut, sized));
  STROP_RETURN_IF_ERROR(CheckEachTensorFits(stage.example.graph));
  OpenPagePoolFor(stage.example.graph);

  auto plan = std::make_shared<Plan>(Plan{graph, index, threads});
  STROP_RETURN_IF_ERROR(LowerInto(*plan, stage));
  if (observer_) observer_(std::move(stage));
  GroupSteps(plan->program, options_);
  if (options_.merges_steps) KeepPartsInPlace(plan->program);
  plan->memory = PlanMemory(plan->program);
  plan->planning_seconds = planning.Seconds();
  return plan;
}

absl::Status Planner::LowerInto(Plan& plan, const PlannedStage& stage) {
  const int threads = plan.requested_threads;
  if (!stored_.empty()) {
    if (auto program =
            FollowStoredPlan(stored_, stage, options_, threads, weights_, plan.verdicts)) {
      plan.program = *std::move(program);
      return absl::OkStatus();
    }
    if (!shared_weights_) shared_weights_ = AdoptSharedWeights(stored_, weights_);
  }
  STROP_ASSIGN_OR_RETURN(Schedule schedule, ChooseKernels(stage.example.graph, options_, threads));
  STROP_ASSIGN_OR_RETURN(plan.program, Lower(stage.example, std::move(schedule), weights_));
  return absl::OkStatus();
}

Tensor Planner::Load(const Constant& constant) {
  const std::lock_guard lock(mutex_);
  return weights_.Unpacked(constant);
}

void Planner::Clear() {
  const std::lock_guard lock(mutex_);
  plans_.clear();
  weights_.Prune();
}

void Planner::Observe(std::function<void(PlannedStage)> observer) {
  const std::lock_guard lock(mutex_);
  observer_ = std::move(observer);
}

size_t Planner::packed_weight_bytes() const {
  const std::lock_guard lock(mutex_);
  return weights_.byte_size();
}

int Planner::pack_count() const {
  const std::lock_guard lock(mutex_);
  return weights_.pack_count();
}

int Planner::plan_count() const {
  const std::lock_guard lock(mutex_);
  return plan_count_;
}

}  // namespace strop
