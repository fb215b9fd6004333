// Which steps of a program run together tile by tile, so that what lies between them stays in the
// cache. The cost model chooses.
#pragma once

#include <vector>

#include "optimizer/lowering/program.h"

namespace strop {

// Limits on a group's steps and on the operands of each, which keep the search linear.
inline constexpr int kMostTiledSteps = 24;
inline constexpr size_t kMostTiledOperands = 16;

// The bands of this kernel start at multiples of that many rows. 0 if it takes none.
int BandMultiple(const KernelDef& kernel);

// In the order of their steps. None overlaps another.
std::vector<TileGroup> ChooseTileGroups(const Program& program, const LoweringOptions& options);

// Marks the group's steps, and the slots between them.
void AddTileGroup(Program& program, const TileGroup& group);

}  // namespace strop
