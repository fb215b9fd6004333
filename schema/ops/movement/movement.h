// Operators that reshape, cut, join, index and resample tensors.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

inline void DefineMovementOps(OpList&) {}

}  // namespace strop
