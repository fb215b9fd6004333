#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/thread_pool.h"
#include "kernels/core/weight_cache.h"
#include "optimizer/lowering/program.h"
#include "optimizer/lowering/specialize.h"
#include "optimizer/lowering/stages.h"
#include "optimizer/lowering/stored_plans.h"
#include "runtime/memory_plan.h"
#include "runtime/tensor_ref.h"
#include "schema/support/memory_budget.h"

namespace strop {

class Planner;

struct ControlStep {
  ControlNode node;
  // If: then, else. Loop: the body.
  std::vector<std::shared_ptr<const Planner>> subgraphs;
};

// How to run a graph on inputs of given sizes, as far as those decide. Immutable and shared.
struct Plan {
  // What it was made for.
  uint64_t planner_id = 0;
  int requested_threads = 1;
  std::vector<Dims> input_dims;
  std::vector<std::pair<int, Tensor>> input_contents;

  Program program;
  MemoryPlan memory;
  // As in Stages. Null unless shapes depend on data.
  std::vector<ControlStep> controls;
  std::shared_ptr<const Planner> tail;
  // By stored plan.
  std::vector<PlanVerdict> verdicts;
  // How long it took to make.
  double planning_seconds = 0;
  // Holds what was folded for this plan alone, such as masks and position tables.
  std::shared_ptr<MemoryBudget> own_memory;

  bool Fits(const Planner& planner, absl::Span<const TensorRef> inputs, int threads) const;
};

// The part of a graph that one plan runs, with every size known.
struct PlannedStage {
  // As StoredPlan::stage. Empty if it depends on too much data to be worth storing.
  std::string name;
  Graph graph;
};

// What all the planners of one model share.
struct PlanStore {
  explicit PlanStore(bool frees_weights) : weights(frees_weights) {}

  // Lets go of every plan, and of the folded and packed weights that can be made again. Sessions
  // keep the plans that they hold. Takes the mutex.
  void Clear();

  LoweringOptions options;
  absl::Span<const StoredPlan> stored;

  // Guards the rest. It is held while planning, so that sessions which start together plan once.
  std::mutex mutex;
  WeightCache weights;
  SharedFolds folds;
  // For the most threads that any plan has used.
  std::unique_ptr<ThreadPoolLease> workers;
  // Keeps the stored packed weights on offer, once some stage has had no stored plan.
  std::optional<std::vector<Bytes>> shared_weights;
  // May be empty.
  std::function<void(PlannedStage)> observer;
  // The most recently used first, and bounded in number and in bytes.
  std::deque<std::shared_ptr<const Plan>> plans;
};

// Makes and caches the plans of one graph. Thread-safe.
class Planner {
 public:
  // Plans are made per set of input sizes, and per contents of the deciding inputs. `name`
  // begins the names of their stages, unless it is empty.
  Planner(std::shared_ptr<const Graph> graph, PlanStore& store, std::string name,
          std::vector<int> deciding_inputs = {});

  // Never reused, unlike an address.
  uint64_t id() const { return id_; }
  const Graph& graph() const { return *graph_; }

  // Reads the data of the deciding inputs only.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(absl::Span<const TensorRef> inputs,
                                                      int threads) const;

 private:
  absl::StatusOr<std::shared_ptr<const Plan>> MakePlan(absl::Span<const TensorRef> inputs,
                                                       int threads) const;

  absl::StatusOr<std::shared_ptr<const Planner>> TailPlanner(Stages& stages,
                                                             std::string name) const;
  std::string StageName(const Plan& plan) const;
  absl::Status LowerInto(Plan& plan, const Graph& graph, const std::string& stage) const;

  uint64_t id_;
  std::string name_;
  std::shared_ptr<const Graph> graph_;
  PlanStore& store_;
  std::vector<int> deciding_inputs_;
  // How many stages come before this one.
  int depth_ = 0;
  // Of the next segment, if the graph is one. The plan that leads to the first segment owns all.
  const Planner* next_segment_ = nullptr;
  bool is_in_segment_ = false;
};

}  // namespace strop
