#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// Replaces a node that has a window, and reads a Pad, by one with `attrs` and more padding of its
// own; or declines. The caller has checked that both pad with the same number.
void AbsorbPad(const Node& node, Attributes attrs, Patch& patch);

}  // namespace strop
