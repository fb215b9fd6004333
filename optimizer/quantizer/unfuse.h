#pragma once

#include "schema/graph/graph.h"

namespace strop {

// An elementwise function of one float32 tensor and of scalars, which a table can replace.
bool IsFunctionOfOneTensor(const Node& node);

// A copy in which residual sums, activations and the steps of chains are nodes again, so that the
// values between them can be measured and rounded.
absl::StatusOr<Graph> Unfuse(const Graph& graph);

}  // namespace strop
