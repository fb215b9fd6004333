// Execution plans, one per set of input shapes, and the cache that holds them.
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

// How to run a graph on inputs of given shapes, up to the first control flow or data-dependent
// shape. Immutable, and shared among sessions.
struct Plan {
  // The cache key, which Fits() compares.
  uint64_t planner_id = 0;
  int requested_threads = 1;
  std::vector<Dims> input_dims;
  std::vector<std::pair<int, Tensor>> input_contents;

  Program program;
  MemoryPlan memory;
  // What runs after `program`; see Stages. Both are empty unless the graph has control flow or
  // data-dependent shapes.
  std::vector<ControlStep> controls;
  std::shared_ptr<const Planner> tail;
  // For each of the file's stored plans: whether it was used, or why not.
  std::vector<PlanVerdict> verdicts;
  // How long it took to make.
  double planning_seconds = 0;
  // Accounts for the constants that were folded for this plan alone, such as masks and position
  // tables.
  std::shared_ptr<MemoryBudget> own_memory;

  bool Fits(const Planner& planner, absl::Span<const TensorRef> inputs, int threads) const;
};

// The part of a graph that one plan runs, with every size known.
struct PlannedStage {
  // The key of its stored plans (StoredPlan::stage). Empty if the stage is not worth storing, as
  // when it depends on the contents of large inputs.
  std::string name;
  Graph graph;
};

// What all the planners of one model share.
struct PlanStore {
  explicit PlanStore(bool frees_weights) : weights(frees_weights) {}

  // Drops every cached plan, and the folded and packed weights that can be made again. Sessions
  // keep the plans that they hold. Takes the mutex.
  void Clear();

  LoweringOptions options;
  absl::Span<const StoredPlan> stored;

  // Guards the rest. It is held while planning, so that sessions which start together plan once.
  std::mutex mutex;
  WeightCache weights;
  SharedFolds folds;
  // Keeps the thread pool as large as the largest count that any plan has used.
  std::unique_ptr<ThreadPoolLease> workers;
  // Keeps the file's prepacked weights in `weights`, for newly made plans to reuse. Set when a
  // stage first finds no stored plan.
  std::optional<std::vector<Bytes>> shared_weights;
  // Optional. Sees each stage that is planned.
  std::function<void(PlannedStage)> observer;
  // An LRU cache, the most recent first, bounded in number and in bytes.
  std::deque<std::shared_ptr<const Plan>> plans;
};

// Makes and caches the plans of one graph. Thread-safe.
class Planner {
 public:
  // A plan is made for each set of input shapes, and of contents of the `deciding_inputs`, which
  // are those that shapes depend on. `name` is the prefix of PlannedStage::name; if it is empty, so
  // are those.
  Planner(std::shared_ptr<const Graph> graph, PlanStore& store, std::string name,
          std::vector<int> deciding_inputs = {});

  // Never reused, unlike an address.
  uint64_t id() const { return id_; }
  const Graph& graph() const { return *graph_; }

  // The cached plan for these inputs, or a new one. Reads the data of the deciding inputs only.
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
  // If the graph is part of a segment (see segments.h): the planner of the next one. The plan that
  // leads to the first segment owns them all.
  const Planner* next_segment_ = nullptr;
  bool is_in_segment_ = false;
};

}  // namespace strop
