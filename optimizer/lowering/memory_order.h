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

// How the sizes of one operand follow from those of its value.
struct MemoryOrder {
  // Axes of size 1 that go in front, for an input that broadcasts.
  uint8_t missing_axes = 0;
  // One more goes at the end, for an input that broadcasts over the channels of a blocked layout.
  bool adds_axis = false;
  Layout layout;

  void Apply(const Dims& dims, Dims& restated) const;
};

// These leave the sizes as they are, unless the choice is a kMemoryOrder one.
MemoryOrder MemoryOrderOfInput(const Node& node, const Choice& choice, size_t input);
MemoryOrder MemoryOrderOfOutput(const Choice& choice, size_t output);

// The constant with its elements rearranged into `layout`, and its physical shape.
Constant InMemoryOrder(const Constant& constant, const Layout& layout);

}  // namespace strop
