// The ways in which a node can meet memory, before any kernel is chosen.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/lowering/choice.h"

namespace strop {

// The layout that a reshape's output has if nothing moves. That works if the axes which it merges
// are neighbours in memory too.
std::optional<Layout> ReshapedLayout(const Dims& input, const Dims& output, const Layout& layout);

// Plain, then each layout that some kernel of the operator takes as it is.
std::vector<Placement> NativePlacements(const Problem& plain);

// The rank of the tensor whose layout a placement of this kind gives.
int64_t PlacedRank(const Problem& plain, Placement::Kind kind);

// A native placement, with no kernel chosen.
Choice InLayout(const Problem& plain, const Placement& placement);

// Any placement. A view gets its kernel here. Nothing if the node cannot be placed so.
std::optional<Choice> Place(const Node& node, const Problem& plain, const Placement& placement);

// Whether the problem's layouts agree, or the kernel allows for the difference.
bool ReadsInputLayout(const KernelDef& kernel, const Problem& problem);

// Convolutions and matrix products, float or quantized: what the tuner times.
bool IsConvOrGemm(const Problem& problem);

}  // namespace strop
