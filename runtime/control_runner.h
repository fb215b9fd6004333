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

  // As GraphRunner::held_bytes, for the subgraphs.
  uint64_t held_bytes() const;

  // The subgraph that the latest run went through, if any.
  const GraphRunner* entered() const { return entered_; }

 protected:
  explicit ControlRunner(const ControlStep& step);
  virtual absl::Status RunSubgraphs(absl::Span<const TensorRef> values, const RunContext& context,
                                    absl::Span<TensorRef> outputs) = 0;
  absl::StatusOr<absl::Span<const TensorRef>> Enter(size_t subgraph, const RunContext& context);

  const ControlNode& node_;
  // For the subgraph.
  std::vector<TensorRef> arguments_;

 private:
  std::vector<GraphRunner> runners_;
  const GraphRunner* entered_ = nullptr;
};

}  // namespace strop
