// Undoes operator fusion before calibration.
#pragma once

#include "schema/graph/graph.h"

namespace strop {

// Whether the node is an elementwise function of one float32 tensor and of scalars, which a lookup
// table can replace.
bool IsFunctionOfOneTensor(const Node& node);

// A copy in which fused residual adds, activations and elementwise chains are separate nodes again,
// so that the values between them can be calibrated and quantized.
absl::StatusOr<Graph> Unfuse(const Graph& graph);

}  // namespace strop
