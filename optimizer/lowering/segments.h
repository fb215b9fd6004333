// Graph partitioning for models with many data-dependent shapes, which keeps their planning time
// linear.
#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Splits `graph` into a pipeline: each segment's outputs are the next one's inputs. A segment has
// only a few nodes that end a stage (If, Loop, or a data-dependent shape; see stages.h).
absl::StatusOr<std::vector<Graph>> SplitIntoSegments(const Graph& graph);

}  // namespace strop
