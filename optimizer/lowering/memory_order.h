// A tensor in any layout is also a plain tensor with other sizes. Operators that are elementwise,
// or that name their axes, can therefore run in any layout on their plain kernels.
#pragma once

#include <optional>

#include "optimizer/lowering/choice.h"

namespace strop {

// The node as a plain problem over memory in which its data has `layout`, with no kernel chosen.
// Nothing if the operator, or this layout, does not allow that.
std::optional<Choice> ProblemInMemoryOrder(const Node& node, const Problem& plain,
                                           const Layout& layout);

// The constant as it lies in memory under `layout`.
Constant InMemoryOrder(const Constant& constant, const Layout& layout);

}  // namespace strop
