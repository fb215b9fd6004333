// Constant folding when a model is loaded. A saved graph keeps some nodes on constants, such as
// those that widen weights, since their results would make the file larger.
#pragma once

#include <memory>

#include "schema/graph/graph.h"

namespace strop {

// The graph without the nodes whose results are known whatever its inputs' sizes, and without each
// If whose condition is. Subgraphs are folded too, and read the constants that they capture as
// their own. It is `graph` itself if there is nothing to fold.
absl::StatusOr<std::shared_ptr<const Graph>> WithConstantsFolded(
    const std::shared_ptr<const Graph>& graph);

}  // namespace strop
