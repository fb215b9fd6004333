// Pad fusion: a Pad before a convolution or pool becomes that node's own padding.
#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// Replaces a convolution or pool that reads a Pad by one with `params` and more padding of its own,
// or declines. The caller has checked that both pad with the same value.
void AbsorbPad(const Node& node, Params params, Patch& patch);

}  // namespace strop
