#pragma once

#include "schema/graph/graph.h"

namespace strop {

// Opens the current budget's page pool for packing the graph's weights. Whoever runs the graph
// closes it.
void OpenPagePoolFor(const Graph& graph);

}  // namespace strop
