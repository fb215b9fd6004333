#pragma once

#include "schema/graph/graph.h"

namespace strop {

// What is known of an input when a plan is made.
struct KnownInput {
  Dims dims;
  // Set if shapes in the graph depend on the input's contents.
  Constant contents;
};

// A copy of the graph for these inputs, with everything that they decide folded away: shape
// arithmetic, and branches whose condition is now known. Nodes that no output needs are left out.
absl::StatusOr<Graph> Specialize(const Graph& graph, absl::Span<const KnownInput> inputs);

}  // namespace strop
