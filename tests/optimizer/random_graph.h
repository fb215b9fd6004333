#pragma once

#include "tests/support/test_graph.h"

namespace strop {

// Relative to the value, or absolute below 1. Seven patterns in a row lose a few bits each.
inline constexpr double kRandomGraphTolerance = 2e-4;

// Fills an empty graph with a few of the patterns that the optimizer rewrites, and near misses of
// them, wired at random: with shared weights, second readers, inner outputs and odd channel counts.
// The numbers stay moderate and every operator is continuous, so rounding cannot snowball.
void BuildRandomGraph(TestGraph& graph);

}  // namespace strop
