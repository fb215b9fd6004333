#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Checks the number and element types of a node's inputs against OpDef::signature, and returns
// those of its outputs.
absl::StatusOr<std::vector<DataType>> MatchSignature(const Node& node, int output_count);

}  // namespace strop
