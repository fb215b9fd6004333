// The layouts in which a node can run, before any kernel is chosen. "Plain" is row-major in the
// model's own order of axes, and a `plain` problem has that layout throughout.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/lowering/choice.h"

namespace strop {

// The output layout that makes a reshape of an input in `layout` a view. There is one only if the
// axes that the reshape merges are adjacent in memory too.
std::optional<Layout> ReshapedLayout(const Dims& input, const Dims& output, const Layout& layout);

// Plain first, then each layout that some kernel of the operator supports directly.
std::vector<Placement> NativePlacements(const Problem& plain, const Target& target);

// The rank of the tensor that Placement::layout describes: input 0 or output 0, depending on
// `kind`.
int64_t PlacedRank(const Problem& plain, Placement::Kind kind);

// The problem with the layouts of a kNative or kFromPlain placement. No kernel is chosen yet.
Choice InLayout(const Problem& plain, const Placement& placement);

// As InLayout, for any kind of placement. Only a view gets its kernel here. Nothing if the node
// cannot run in that placement.
std::optional<Choice> Place(const Node& node, const Problem& plain, const Placement& placement,
                            const Target& target);

// Whether the kernel can read input 0: it has the output's layout, or the kernel accepts a plain
// input whatever the output's layout.
bool ReadsInputLayout(const KernelDef& kernel, const Problem& problem);

// Whether it is a convolution or a GEMM, float or quantized. These are what autotuning times.
bool IsConvOrGemm(const Problem& problem);

}  // namespace strop
