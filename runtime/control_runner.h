// Control flow at run time: If and Loop.
#pragma once

#include <memory>

#include "runtime/graph_runner.h"

namespace strop {

// Runs an If or a Loop for one session.
class ControlRunner {
 public:
  // The step must outlive the runner.
  static std::unique_ptr<ControlRunner> For(const ControlStep& step);
  virtual ~ControlRunner() = default;

  // ControlNode::inputs index `values`. The outputs stay valid until the next call.
  absl::Status Run(absl::Span<const TensorRef> values, const RunContext& context,
                   absl::Span<TensorRef> outputs);

  // The sum of the subgraphs' GraphRunner::held_bytes().
  uint64_t held_bytes() const;

  // The runner of the subgraph that the latest run entered, or null.
  const GraphRunner* entered() const { return entered_; }

 protected:
  explicit ControlRunner(const ControlStep& step);
  virtual absl::Status RunSubgraphs(absl::Span<const TensorRef> values, const RunContext& context,
                                    absl::Span<TensorRef> outputs) = 0;
  absl::StatusOr<absl::Span<const TensorRef>> Enter(size_t subgraph, const RunContext& context);

  const ControlNode& node_;
  // The inputs that Enter() passes to the subgraph.
  std::vector<TensorRef> arguments_;

 private:
  std::vector<GraphRunner> runners_;
  const GraphRunner* entered_ = nullptr;
};

}  // namespace strop
