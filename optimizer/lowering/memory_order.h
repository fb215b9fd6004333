// Running plain kernels in other layouts. A channels-last [N, C, H, W] tensor has the bytes of a
// plain [N, H, W, C] one. So an operator that is elementwise, or that names its axes, runs in any
// layout once its shapes and axes are permuted into memory order.
#pragma once

#include <optional>

#include "optimizer/lowering/choice.h"

namespace strop {

// The node as a plain problem whose axes are in the memory order of `layout`, with no kernel
// chosen. Nothing if the operator or the layout does not allow that.
std::optional<Choice> ProblemInMemoryOrder(const Node& node, const Problem& plain,
                                           const Layout& layout);

// The constant with its elements rearranged into `layout`, and its physical shape.
Constant InMemoryOrder(const Constant& constant, const Layout& layout);

}  // namespace strop
