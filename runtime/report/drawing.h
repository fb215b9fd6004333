// A graph as boxes and arrows.
#pragma once

#include <string>
#include <vector>

#include "runtime/diagnosis/profiler.h"

namespace strop {

struct Box {
  enum class Kind : uint8_t { kNode, kConversion, kPort };

  Kind kind = Kind::kNode;
  // An operator, and a name from the model as it is.
  std::string title;
  std::string name;
  // Earlier boxes, each once.
  std::vector<int> sources;
  // The nodes of the diagnosis that do its work, and its part of their time.
  std::vector<int> nodes;
  double seconds = 0;
};

using Drawing = std::vector<Box>;

// The nodes as they run.
Drawing DrawPlan(const Diagnosis& diagnosis);
// The graph that they came from, without the nodes that only prepare weights.
Drawing DrawSource(const Graph& graph, const Diagnosis& diagnosis);

}  // namespace strop
