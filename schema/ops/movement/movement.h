// Operators that reshape, cut, join, index and resample tensors.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

void DefineMovementOps(OpList& ops);

}  // namespace strop
