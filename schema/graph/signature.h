#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

struct InputCounts {
  int fewest = 0;
  // The largest int if there is no limit.
  int most = 0;
};

// How many inputs OpDef::signature allows.
InputCounts InputCountsOf(const OpDef& op);

// Checks the number and element types of a node's inputs against OpDef::signature, and returns
// those of its outputs.
absl::StatusOr<std::vector<DataType>> MatchSignature(const Node& node, int output_count);

}  // namespace strop
