#pragma once

#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/options.h"

namespace strop {

// For each node in order, the ways to run it: the best kernel for each useful set of layouts.
// Every size in the graph must be known. Fails if some node has no kernel.
absl::StatusOr<std::vector<std::vector<Choice>>> ListCandidates(const Graph& graph,
                                                                const LoweringOptions& options);

}  // namespace strop
