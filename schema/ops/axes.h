// Renaming the axes of operators that have OpDef::axes.
#pragma once

#include <optional>

#include "schema/graph/problem.h"

namespace strop {

// The axes of input 0 that the node works along, counted from 0 and in the node's own order.
// Nothing if the operator names none, or they are not known yet.
std::optional<Dims> NamedAxes(const Node& node);

// For kernels that serve several operators with an AxisParam. It may be negative.
inline int64_t AxisOf(const Problem& problem) {
  return problem.op->axes.get(problem.params).front();
}

// The same node on an input whose axis a has moved to position new_position[a].
struct RenamedAxes {
  Params params;
  // For the input AxisNaming::input, if the operator has one.
  Constant axes_input;
};
RenamedAxes RenameAxes(const Node& node, DimSpan named, DimSpan new_position);

// `order` without the `dropped` axes, and the rest renumbered from 0.
Dims WithoutAxes(DimSpan order, DimSpan dropped);

}  // namespace strop
