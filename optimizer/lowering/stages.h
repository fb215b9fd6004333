// Graph partitioning at control flow and data-dependent shapes. A stage is a part of the graph that
// can be planned before it runs.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// An If or Loop whose inputs all come from Stages::head.
struct ControlNode {
  std::string name;
  const OpDef* op = nullptr;
  Params params;
  std::vector<std::string> sources;
  // Indices into the head's outputs; -1 if omitted.
  std::vector<int> inputs;
  std::vector<DataType> output_types;
};

// A graph cut where shapes begin to depend on data. It runs as `head`, `controls`, `tail`. Most
// graphs have only a head.
struct Stages {
  // Every shape in it is static. If there is no tail, its outputs are the graph's.
  Graph head;
  std::vector<ControlNode> controls;
  // The rest of the graph, planned once the head and the control nodes have run. Its inputs are
  // their outputs, in that order, and its outputs are the graph's.
  std::optional<Graph> tail;
  // Indices of the tail's inputs whose contents, not just shapes, its shape inference needs.
  std::vector<int> deciding_inputs;
};

// `graph` comes from Specialize.
absl::StatusOr<Stages> CutIntoStages(Graph graph);

}  // namespace strop
