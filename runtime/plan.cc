#include "runtime/plan.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/escaping.h"

#include "kernels/core/float_mode.h"
#include "optimizer/lowering/segments.h"
#include "schema/graph/op_def.h"
#include "schema/os/process.h"
#include "schema/support/memory_budget.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Enough for a few input sizes of a model with several stages. Sessions hold on to the plans that
// they use, so a model with more stages than this still plans only once.
constexpr size_t kMostCachedPlans = 32;
// The limit on the constants folded for all cached plans but the latest. It holds a dozen attention
// masks for a thousand tokens.
constexpr uint64_t kMostCachedBytes = 48 << 20;

// Each stage holds a copy of the rest of the graph, which is quadratic in the number of stages. So
// after this many, the rest is split into segments.
constexpr int kMostWholeTails = 8;

std::atomic<uint64_t> next_planner_id = 1;

// Refuses a tensor that alone exceeds the memory limit. It runs before kernels are prepared, so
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

// Drops the least recently used plans. Returns whether any was dropped for its size.
bool Evict(std::deque<std::shared_ptr<const Plan>>& plans) {
  if (plans.size() > kMostCachedPlans) plans.pop_back();
  const MemoryBudget& budget = *BudgetScope::Current();
  const size_t count = plans.size();
  uint64_t bytes = 0;
  for (auto plan = plans.begin() + 1; plan != plans.end();) {
    const uint64_t more = bytes + (*plan)->own_memory->held();
    // Cached plans may take a quarter of the memory limit. The rest is left for running.
    const bool fits = more <= kMostCachedBytes && budget.Allows(4 * more);
    if (fits) bytes = more;
    plan = fits ? plan + 1 : plans.erase(plan);
  }
  return plans.size() < count;
}

}  // namespace

void PlanStore::Clear() {
  const std::lock_guard lock(mutex);
  plans.clear();
  folds.Clear();
  weights.Prune();
}

bool Plan::Fits(const Planner& planner, absl::Span<const TensorRef> inputs, int threads) const {
  return planner.id() == planner_id && threads == requested_threads &&
         std::ranges::equal(inputs, input_dims, {}, &TensorRef::dims) &&
         std::ranges::all_of(input_contents, [&](const auto& known) {
           return inputs[known.first].bytes() == known.second.bytes().view();
         });
}

Planner::Planner(std::shared_ptr<const Graph> graph, PlanStore& store, std::string name,
                 std::vector<int> deciding_inputs)
    : id_(next_planner_id++),
      name_(std::move(name)),
      graph_(std::move(graph)),
      store_(store),
      deciding_inputs_(std::move(deciding_inputs)) {}

absl::StatusOr<std::shared_ptr<const Plan>> Planner::PlanFor(absl::Span<const TensorRef> inputs,
                                                             int threads) const {
  const std::lock_guard lock(store_.mutex);
  auto& plans = store_.plans;
  const auto cached = std::ranges::find_if(
      plans, [&](const auto& plan) { return plan->Fits(*this, inputs, threads); });
  if (cached != plans.end()) {
    std::rotate(plans.begin(), cached, cached + 1);
    return plans.front();
  }
  const size_t packed_before = store_.weights.byte_size();
  // Lease the thread pool before planning, so that the workers that pack the weights stay to run
  // the plan.
  auto workers = threads > (store_.workers ? store_.workers->threads() : 1)
                     ? std::make_unique<ThreadPoolLease>(threads)
                     : nullptr;
  STROP_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, MakePlan(inputs, threads));
  if (workers != nullptr && plan->program.threads > 1) store_.workers = std::move(workers);
  // Loading and packing free temporaries as large as the weights. Return those to the system.
  const bool was_stored = std::ranges::count(plan->verdicts, PlanVerdict::kFollowed) > 0;
  const bool has_packed =
      (plans.empty() && !was_stored) || store_.weights.byte_size() > packed_before;
  plans.push_front(plan);
  if (Evict(plans) || has_packed) ReturnFreeMemory();
  store_.weights.Prune();
  return plan;
}

std::string Planner::StageName(const Plan& plan) const {
  constexpr size_t kMostBytesInName = 64;
  if (name_.empty()) return "";
  std::string name = name_;
  for (const Dims& dims : plan.input_dims) absl::StrAppend(&name, " ", ToString(dims));
  for (const auto& [index, contents] : plan.input_contents) {
    if (contents.bytes().size() > kMostBytesInName) return "";
    absl::StrAppend(&name, " ", index, "=", absl::BytesToHexString(contents.bytes().view()));
  }
  return name;
}

absl::Status Planner::LowerInto(Plan& plan, const Graph& graph, const std::string& stage) const {
  const int threads = plan.requested_threads;
  if (!store_.stored.empty()) {
    if (auto program = FollowStoredPlan(store_.stored, stage, graph, store_.options, threads,
                                        store_.weights, plan.verdicts)) {
      plan.program = *std::move(program);
      return absl::OkStatus();
    }
    if (!store_.shared_weights)
      store_.shared_weights = AdoptSharedWeights(store_.stored, store_.weights);
  }
  STROP_ASSIGN_OR_RETURN(Schedule schedule, ChooseKernels(graph, store_.options, threads));
  STROP_ASSIGN_OR_RETURN(plan.program, Lower(graph, std::move(schedule), store_.weights));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Planner>> Planner::TailPlanner(Stages& stages,
                                                                    std::string name) const {
  if (!stages.tail) return std::shared_ptr<const Planner>(std::shared_ptr<void>(), next_segment_);
  if (depth_ < kMostWholeTails || is_in_segment_) {
    auto tail = std::make_shared<Planner>(std::make_shared<Graph>(*std::move(stages.tail)), store_,
                                          std::move(name), std::move(stages.deciding_inputs));
    tail->depth_ = depth_ + 1;
    tail->next_segment_ = next_segment_;
    tail->is_in_segment_ = is_in_segment_;
    return tail;
  }
  STROP_ASSIGN_OR_RETURN(std::vector<Graph> segments, SplitIntoSegments(*stages.tail));
  const auto planners = std::make_shared<std::deque<Planner>>();
  for (Graph& segment : segments) {
    Planner* before = planners->empty() ? nullptr : &planners->back();
    Planner& planner =
        planners->emplace_back(std::make_shared<Graph>(std::move(segment)), store_, "");
    planner.is_in_segment_ = true;
    if (before != nullptr) before->next_segment_ = &planner;
  }
  planners->front().deciding_inputs_ = std::move(stages.deciding_inputs);
  return std::shared_ptr<const Planner>(planners, &planners->front());
}

absl::StatusOr<std::shared_ptr<const Plan>> Planner::MakePlan(absl::Span<const TensorRef> inputs,
                                                              int threads) const {
  const Stopwatch planning;
  auto plan = std::make_shared<Plan>();
  plan->own_memory = std::make_shared<MemoryBudget>(BudgetScope::Whole());
  const BudgetScope budget(plan->own_memory);
  const FloatModeScope mode(DefaultFloatMode());
  plan->planner_id = id_;
  plan->requested_threads = threads;
  std::vector<KnownInput> known;
  for (const TensorRef& input : inputs) {
    plan->input_dims.push_back(input.dims);
    known.push_back({input.dims});
  }
  for (const int index : deciding_inputs_) {
    const TensorRef& input = inputs[index];
    const Tensor contents(input.type, input.dims, Bytes::CopyOf(input.data, input.byte_size()));
    plan->input_contents.emplace_back(index, contents);
    known[index].contents = contents;
  }

  STROP_ASSIGN_OR_RETURN(Graph special, Specialize(*graph_, known, &store_.folds));
  STROP_ASSIGN_OR_RETURN(Stages stages, CutIntoStages(std::move(special)));
  STROP_RETURN_IF_ERROR(CheckEachTensorFits(stages.head));
  const std::string name = StageName(*plan);
  const auto name_of = [&](const auto&... part) {
    return name.empty() ? name : absl::StrCat(name, ", ", part..., ":");
  };
  STROP_RETURN_IF_ERROR(LowerInto(*plan, stages.head, name));
  if (store_.observer) store_.observer({name, std::move(stages.head)});
  plan->memory = PlanMemory(plan->program);
  STROP_RETURN_IF_ERROR(CheckArenaFits(plan->memory.arena_bytes));

  for (ControlNode& node : stages.controls) {
    ControlStep& control = plan->controls.emplace_back(ControlStep{std::move(node)});
    // Through the fields, because a subgraph's stages are named after its attribute.
    for (const Field& field : control.node.params.fields()) {
      if (field.kind() != AttributeKind::kGraph) continue;
      control.subgraphs.push_back(
          std::make_shared<Planner>(std::get<std::shared_ptr<const Graph>>(*field.value()), store_,
                                    name_of(field.name, " ", plan->controls.size())));
    }
  }
  STROP_ASSIGN_OR_RETURN(plan->tail, TailPlanner(stages, name_of("next")));
  plan->planning_seconds = planning.Seconds();
  return plan;
}

}  // namespace strop
