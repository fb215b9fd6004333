// Rules that narrow what an If or a Loop passes to its subgraphs. They are part of inline-branches.
#pragma once

#include "optimizer/passes/patch.h"

namespace strop {

// A value that a Loop carries unchanged becomes a capture, and its output is the initial value.
// Carried values, stacked outputs and captures that nothing needs are dropped.
void TrimLoop(Node& node, Patch& patch);

// Drops the captures of an If that neither branch needs.
void TrimIf(Node& node, Patch& patch);

// Gives a subgraph's inputs the sizes that their arguments are known to have in every call.
void PassShapesInside(Node& node, Patch& patch);

}  // namespace strop
