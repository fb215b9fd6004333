#include "runtime/plan.h"

#include <algorithm>
#include <atomic>

#include "schema/ops/op_def.h"
#include "schema/os/process.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Enough for a few input sizes of a model with several stages. Sessions hold on to the plans that
// they use, so a model with more stages than this still plans only once.
constexpr size_t kMostCachedPlans = 32;

std::atomic<uint64_t> next_planner_id = 1;

}  // namespace

bool Plan::Fits(const Planner& planner, absl::Span<const TensorRef> inputs, int threads) const {
  return planner.id() == planner_id && threads == requested_threads &&
         std::ranges::equal(inputs, input_dims, {}, &TensorRef::dims) &&
         std::ranges::all_of(input_contents, [&](const auto& known) {
           return inputs[known.first].bytes() == known.second.bytes().view();
         });
}

Planner::Planner(std::shared_ptr<const Graph> graph, PlanStore& store,
                 std::vector<int> deciding_inputs)
    : id_(next_planner_id++),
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
  STROP_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, MakePlan(inputs, threads));
  // Loading and packing leave behind temporaries as large as the weights.
  if (plans.empty() || store_.weights.byte_size() > packed_before) ReturnFreeMemory();
  plans.push_front(plan);
  if (plans.size() > kMostCachedPlans) plans.pop_back();
  store_.weights.Prune();
  return plan;
}

absl::StatusOr<std::shared_ptr<const Plan>> Planner::MakePlan(absl::Span<const TensorRef> inputs,
                                                              int threads) const {
  const Stopwatch planning;
  auto plan = std::make_shared<Plan>();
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

  STROP_ASSIGN_OR_RETURN(Graph special, Specialize(*graph_, known));
  STROP_ASSIGN_OR_RETURN(Stages stages, CutIntoStages(std::move(special)));
  STROP_ASSIGN_OR_RETURN(Schedule schedule, ChooseKernels(stages.head, store_.options, threads));
  STROP_ASSIGN_OR_RETURN(plan->program, Lower(stages.head, std::move(schedule), store_.weights));
  if (store_.observer) store_.observer({std::move(stages.head)});
  plan->memory = PlanMemory(plan->program);

  for (ControlNode& node : stages.controls) {
    ControlStep& control = plan->controls.emplace_back(ControlStep{std::move(node)});
    for (const AttributeDef& def : control.node.op->attributes) {
      if (def.kind != AttributeKind::kGraph) continue;
      control.subgraphs.push_back(std::make_shared<Planner>(
          control.node.attrs.Get<std::shared_ptr<const Graph>>(def.name), store_));
    }
  }
  if (stages.tail) {
    plan->tail = std::make_shared<Planner>(std::make_shared<Graph>(*std::move(stages.tail)), store_,
                                           std::move(stages.deciding_inputs));
  }
  plan->planning_seconds = planning.Seconds();
  return plan;
}

}  // namespace strop
