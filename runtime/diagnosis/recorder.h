#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/executor.h"
#include "runtime/graph_runner.h"
#include "schema/support/hash_table.h"
#include "schema/support/stopwatch.h"

namespace strop {

// In the order in which runs first entered them. Their steps, end to end, are the nodes.
using PlanList = std::vector<std::shared_ptr<const Plan>>;

// One call of a kernel, in seconds since its run began.
struct TimedCall {
  int node = 0;
  double start = 0;
  double end = 0;
};

struct TimedRun {
  double seconds = 0;
  // Making plans again that an earlier run, or iteration, had made.
  double replanning_seconds = 0;
  // By node. Nodes that only later runs reach are missing.
  std::vector<float> node_seconds;
};

// Times the steps of runs.
class Recorder final : public StepObserver {
 public:
  absl::StatusOr<TimedRun> Time(Executor& executor);

  const PlanList& plans() const { return plans_; }
  // By node, over all runs.
  const std::vector<int64_t>& call_counts() const { return call_counts_; }
  // Of the latest run. A very long one keeps only its first calls.
  const std::vector<TimedCall>& calls() const { return calls_; }

 private:
  void EnterPlan(const std::shared_ptr<const Plan>& plan, absl::Span<void* const> slots) override;
  absl::Status RunStep(size_t index, const KernelCall& call) override;
  int FirstNodeOf(const std::shared_ptr<const Plan>& plan);

  struct Seen {
    // Tells a plan from a later one at the same address.
    std::weak_ptr<const Plan> plan;
    int first_node = 0;
  };

  PlanList plans_;
  HashMap<const Plan*, Seen> seen_;
  // A plan that was dropped from the cache and made again has the same nodes.
  HashMap<std::string, int> first_node_by_content_;
  std::vector<int64_t> call_counts_;

  // Of the run in progress.
  TimedRun run_;
  std::vector<TimedCall> calls_;
  Stopwatch clock_;
  double step_start_ = 0;
  const Program* program_ = nullptr;
  int first_node_ = 0;
};

}  // namespace strop
