#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Rebuilds one graph inside another, node by node, deriving every type and shape afresh.
class GraphCopier {
 public:
  GraphCopier(const Graph& source, Graph& target)
      : target_(target), copies_(source.value_count()) {}

  // Inputs must be mapped before they are read. Constants are copied on first use.
  void Map(const Value* source, Value* copy) { copies_[source->id] = copy; }
  Value* CopyOf(const Value* source);
  // Appends the node, or inserts it before `before`, and maps its outputs.
  absl::StatusOr<Node*> CopyNode(const Node& node, Node* before = nullptr);

 private:
  Graph& target_;
  std::vector<Value*> copies_;
};

// A copy without unused values, with the given inputs' types replaced (by position; none keeps
// all).
absl::StatusOr<Graph> CopyGraph(const Graph& graph, absl::Span<const TensorType> input_types = {});

}  // namespace strop
