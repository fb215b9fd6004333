#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// An If or Loop whose inputs are ready once the head has run.
struct ControlNode {
  std::string name;
  const OpDef* op = nullptr;
  Attributes attrs;
  std::vector<std::string> sources;
  // Indices into the head's outputs; -1 if omitted.
  std::vector<int> inputs;
  std::vector<DataType> output_types;
};

// A graph cut where shapes begin to depend on data. Most graphs are all head.
struct Stages {
  // Every size in it is known. Without a tail it has the graph's outputs.
  Graph head;
  std::vector<ControlNode> controls;
  // Its inputs are the head's outputs, then those of each control node; its outputs the graph's.
  std::optional<Graph> tail;
  // The tail's inputs whose contents decide shapes in it.
  std::vector<int> deciding_inputs;
};

// `graph` comes from Specialize.
absl::StatusOr<Stages> CutIntoStages(Graph graph);

}  // namespace strop
