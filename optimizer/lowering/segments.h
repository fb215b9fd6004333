#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Graphs that, run in turn with each one's outputs as the next one's inputs, do what `graph` does.
// Each has only a few nodes that can end a stage.
absl::StatusOr<std::vector<Graph>> SplitIntoSegments(const Graph& graph);

}  // namespace strop
