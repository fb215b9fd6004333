#include "schema/ops/movement/movement.h"

#include <algorithm>
#include <array>

#include "schema/ops/movement/rules.h"

namespace strop {

void DefineMovementOps(OpList& ops) {
  DefineReshapingOps(ops);
  DefineSlicingOps(ops);
  DefineRearrangingOps(ops);
  DefineIndexingOps(ops);
  DefineGeneratingOps(ops);
  DefineSamplingOps(ops);
  DefineFoldingOps(ops);
  DefineResizeOp(ops);
  constexpr std::array<absl::string_view, 10> kPickers = {
      "Concat",   "DepthToSpace", "Expand",       "Gather", "GatherElements",
      "GatherND", "Slice",        "SpaceToDepth", "Split",  "Tile"};
  for (OpDef& op : ops)
    op.picks_elements |= op.reshapes || std::ranges::count(kPickers, op.name) > 0;
}

}  // namespace strop
