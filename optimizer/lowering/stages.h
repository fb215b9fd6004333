// Graph partitioning at control flow and data-dependent shapes. It holds for all input sizes.
#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// A part of a graph whose sizes can all be worked out before any of it runs. Most graphs are one.
struct Stage {
  // The first stage has the graph's inputs, in their order. Later ones have what they read of those
  // and of earlier results.
  std::vector<const Value*> inputs;
  // Indices of the inputs whose contents, not just sizes, decide sizes within the stage.
  std::vector<int> deciding_inputs;
  // An If among them has a condition that only sizes decide, and branches that fit in the stage.
  std::vector<const Node*> nodes;
  // What its nodes make for later stages, for `controls` or for the graph's outputs.
  std::vector<const Value*> outputs;
  // The Ifs and Loops that run after it.
  std::vector<const Node*> controls;
};

// At least one. They point into the graph.
std::vector<Stage> CutIntoStages(const Graph& graph);

// Whether the node gives the same result for the same inputs, so that it may run while binding.
bool IsPureFunction(const Node& node);

}  // namespace strop
