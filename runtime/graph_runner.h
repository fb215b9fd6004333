// The interpreter: takes one session through the stages of a graph, and the control flow between.
#pragma once

#include <memory>
#include <vector>

#include "runtime/plan.h"
#include "runtime/run_context.h"

namespace strop {

class BoundPlan;
class ControlRunner;

// One session's mutable state for running a graph: the bound plans and the arena of each stage.
class GraphRunner {
 public:
  // The planner must outlive the runner.
  GraphRunner(Planner& planner, std::shared_ptr<const StagedGraph> graph);
  ~GraphRunner();
  GraphRunner(GraphRunner&&) noexcept;

  const StagedGraph& graph() const { return *graph_; }

  // Binds the first stage, which needs the inputs' sizes only. Gives `outputs`, which are the
  // graph's first, their types and sizes. Returns false if a size depends on data.
  absl::StatusOr<bool> Prepare(TensorRefs inputs, int threads, absl::Span<TensorRef> outputs);

  // The results stay valid until the next call. Each may point into an arena, a constant, an input
  // or any target, so the caller must copy those that missed their own. `targets` has one entry for
  // each output, or none. An input with a donor may be updated in place. The thread must be in the
  // default float mode.
  absl::StatusOr<TensorRefs> Run(TensorRefs inputs, const RunContext& context,
                                 absl::Span<const OutputTarget> targets = {});

  // Appends a snapshot of each plan of the latest run in order, including those of the subgraphs
  // that it entered.
  void ListPlans(PlanList& plans) const;
  // Makes the next run bind as it would for new sizes.
  void ForgetSizes();

 private:
  struct StageState;

  absl::StatusOr<BoundPlan*> Bind(size_t index, const RunContext& context);
  absl::StatusOr<BoundPlan*> BindAny(size_t index, const RunContext& context);
  void LoadConstants();
  // These keep count of the reads that each donor has yet to see.
  void ExpectReads(Register first, size_t count) const;
  void CountReads(const std::vector<Register>& read) const;
  absl::Status RunControl(const ControlStep& step, ControlRunner& runner, const RunContext& context,
                          absl::Span<const OutputTarget> targets);
  absl::Status RunStage(size_t index, const RunContext& context,
                        absl::Span<const OutputTarget> targets);

  Planner* planner_;
  std::shared_ptr<const StagedGraph> graph_;
  std::vector<StageState> stages_;
  size_t stages_used_ = 0;
  // Each with what keeps its data alive.
  std::vector<std::pair<TensorRef, Tensor>> constants_;
  std::vector<const TensorRef*> registers_;
  // By register: an output of the graph that it is, or -1.
  std::vector<int> output_in_;
  std::vector<const TensorRef*> results_;
};

}  // namespace strop
