// A convolution's fused PRelu as a pass of its own, for the kernels whose epilogue has no slopes.
#pragma once

#include <optional>

#include "kernels/core/binder.h"

namespace strop {

// Adds the phase, and returns true, if the problem has ChannelSlopes. It works in place on float32
// results in the output's layout: the output itself, or those at `scratch_offset`.
bool AddSlopesPhase(const Problem& problem, Binder& binder,
                    std::optional<uint64_t> scratch_offset = std::nullopt);

}  // namespace strop
