#pragma once

#include <string>

#include "schema/graph/graph.h"

namespace strop {

// One line per input, node and output. Attributes at their defaults are left out.
std::string ToString(const Graph& graph);

}  // namespace strop
