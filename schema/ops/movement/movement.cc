#include "schema/ops/movement/movement.h"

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
}

}  // namespace strop
