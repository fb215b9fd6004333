#pragma once

#include "tests/support/test_graph.h"

namespace strop {

// Fills an empty graph with a few of the patterns that the optimizer rewrites, and near misses of
// them, wired at random: with shared weights, second readers, inner outputs and odd channel counts.
// The numbers stay moderate and every operator is continuous, so rounding cannot snowball.
void BuildRandomGraph(TestGraph& graph);

}  // namespace strop
