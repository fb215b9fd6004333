// Control flow at run time: If and Loop.
#pragma once

#include <memory>

#include "runtime/graph_runner.h"

namespace strop {

// Runs an If or a Loop for one session.
class ControlRunner {
 public:
  // The planner and the step must outlive the runner.
  static std::unique_ptr<ControlRunner> For(Planner& planner, const ControlStep& step);
  virtual ~ControlRunner() = default;

  // Reads its inputs from the registers, and sets its outputs, which stay valid until the next
  // call.
  absl::Status Run(absl::Span<const TensorRef*> registers, const RunContext& context);

  // Where an If's branch is to put an output.
  void SetTarget(size_t output, const OutputTarget& target) { targets_[output] = target; }

  // The runner of the subgraph that the latest run entered, or null.
  const GraphRunner* entered() const { return entered_; }
  void ForgetSizes();

 protected:
  ControlRunner(Planner& planner, const ControlStep& step);
  virtual absl::Status RunSubgraphs(TensorRefs registers, const RunContext& context,
                                    absl::Span<const TensorRef*> outputs) = 0;
  absl::StatusOr<TensorRefs> Enter(size_t subgraph, const RunContext& context);

  const ControlStep& step_;
  // What Enter() passes to the subgraph, by its inputs and outputs.
  std::vector<const TensorRef*> arguments_;
  std::vector<OutputTarget> targets_;

 private:
  std::vector<GraphRunner> runners_;
  const GraphRunner* entered_ = nullptr;
};

}  // namespace strop
