// Bit-reproducible versions of the elementwise operators whose reference kernels call libm, so that
// lookup tables are the same on every platform.
#pragma once

#include <optional>

#include "schema/graph/graph.h"

namespace strop {

// The float32 result for `inputs`, of which each has one element or as many as the longest. Nothing
// if the node is not such an operator.
std::optional<Tensor> EvaluatePortably(const Node& node, absl::Span<const Tensor> inputs);

}  // namespace strop
