// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

inline void DefineMathOps(OpList&) {}

}  // namespace strop
