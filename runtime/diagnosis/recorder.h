#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/bound_plan.h"
#include "runtime/executor.h"
#include "schema/support/hash_table.h"
#include "schema/support/stopwatch.h"

namespace strop {

// One call of a kernel, in seconds since its run began.
struct TimedCall {
  int node = 0;
  double start = 0;
  double end = 0;
};

struct TimedRun {
  double seconds = 0;
  double binding_seconds = 0;
  // By node. Nodes that only later runs reach are missing.
  std::vector<float> node_seconds;
};

// Times the steps of runs.
class Recorder final : public StepObserver {
 public:
  absl::StatusOr<TimedRun> Time(Executor& executor);

  // In the order in which runs first entered them, and at the sizes that they had then. Their
  // steps, end to end, are the nodes.
  const PlanList& plans() const { return plans_; }
  // By node, over all runs.
  const std::vector<int64_t>& call_counts() const { return call_counts_; }
  // Of the latest run. A very long one keeps only its first calls.
  const std::vector<TimedCall>& calls() const { return calls_; }

 private:
  void CountBinding(double seconds) override { run_.binding_seconds += seconds; }
  void EnterPlan(const BoundPlan& plan) override;
  absl::Status RunStep(size_t index, const KernelCall& call) override;
  void AddCall(int node, double seconds);

  struct Seen {
    // Keeps a later plan from having its address.
    std::shared_ptr<const Plan> plan;
    int first_node = 0;
  };

  PlanList plans_;
  HashMap<const Plan*, Seen> seen_;
  std::vector<int64_t> call_counts_;

  // Of the run in progress.
  TimedRun run_;
  std::vector<TimedCall> calls_;
  Stopwatch clock_;
  double step_start_ = 0;
  const BoundPlan* plan_ = nullptr;
  int first_node_ = 0;
};

}  // namespace strop
