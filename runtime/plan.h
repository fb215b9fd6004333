// Execution plans: the stages of a graph, each compiled once for all the sizes that it can serve.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/thread_pool.h"
#include "kernels/core/weight_cache.h"
#include "optimizer/lowering/program.h"
#include "optimizer/lowering/stored_plans.h"
#include "runtime/memory_plan.h"
#include "runtime/staged_graph.h"
#include "runtime/tensor_ref.h"

namespace strop {

// A stage is compiled again for sizes that no plan of it fits: those far from the examples',
// mostly. The model keeps this many plans of each stage, and so does each session.
inline constexpr size_t kMostPlansPerStage = 32;

// One compiled stage, with the sizes of its example. Immutable, and shared among sessions, which
// bind it to their own sizes: see BoundPlan.
struct Plan {
  std::shared_ptr<const StagedGraph> graph;
  size_t stage = 0;
  int requested_threads = 1;

  Program program;
  MemoryPlan memory;
  // For each of the file's stored plans: whether it was used, or why not.
  std::vector<PlanVerdict> verdicts;
  // How long it took to make.
  double planning_seconds = 0;
};

using PlanList = std::vector<std::shared_ptr<const Plan>>;

// Makes and keeps the plans of one model. Thread-safe. Every call takes a lock, so sessions come
// here only for a plan that they lack.
class Planner {
 public:
  Planner(LoweringOptions options, absl::Span<const StoredPlan> stored, bool frees_weights);

  // `name` begins the names of its stages. Signatures are numbered in the order of these calls.
  void AddSignature(std::shared_ptr<const Graph> graph, std::string name);
  // `index` is the signature's number. The stages take and give the `feedbacks` transposed.
  absl::StatusOr<std::shared_ptr<const StagedGraph>> StagesOf(
      size_t index, const std::vector<Feedback>& feedbacks);

  struct Found {
    std::shared_ptr<const Plan> plan;
    // The inputs are its example.
    bool is_new = false;
  };
  // A plan of the stage other than the `misfits`. If there is none, it is compiled for `inputs`, of
  // which only the deciding ones need data.
  absl::StatusOr<Found> Find(const std::shared_ptr<const StagedGraph>& graph, size_t stage,
                             TensorRefs inputs, int threads, const PlanList& misfits);

  // For a constant that no kernel reads.
  Tensor Load(const Constant& constant);

  // Drops every plan, and with them the folded and packed weights that can be made again. Sessions
  // keep the plans that they hold.
  void Clear();
  // Calls `observer` with each stage that is compiled from now on.
  void Observe(std::function<void(PlannedStage)> observer);

  size_t packed_weight_bytes() const;
  int pack_count() const;
  int plan_count() const;

 private:
  struct Signature {
    std::shared_ptr<const Graph> graph;
    std::string name;
    // For each set of feedbacks that has been asked for. Plans and sessions keep them alive.
    std::vector<std::pair<std::vector<Feedback>, std::weak_ptr<const StagedGraph>>> staged;
    // With its constants folded, which all those share.
    std::weak_ptr<const Graph> folded;
  };

  absl::StatusOr<std::shared_ptr<const Plan>> Compile(
      const std::shared_ptr<const StagedGraph>& graph, size_t index, TensorRefs inputs,
      int threads);
  absl::Status LowerInto(Plan& plan, const PlannedStage& stage);

  const LoweringOptions options_;
  const absl::Span<const StoredPlan> stored_;

  // Guards the rest. It is held while compiling, so that sessions which start together do so once.
  mutable std::mutex mutex_;
  std::vector<Signature> signatures_;
  WeightCache weights_;
  // Keeps the thread pool as large as the largest count that any plan has used.
  std::unique_ptr<ThreadPoolLease> workers_;
  // Keeps the file's prepacked weights in `weights_`, for newly made plans to reuse. Set when a
  // stage first finds no stored plan.
  std::optional<std::vector<Bytes>> shared_weights_;
  std::function<void(PlannedStage)> observer_;
  // By Stage, the oldest first.
  HashMap<const void*, PlanList> plans_;
  int plan_count_ = 0;
};

}  // namespace strop
