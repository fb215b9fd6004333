// Elementwise arithmetic, reductions and normalizations.
#pragma once

#include "schema/ops/op_def.h"

namespace strop {

void DefineMathOps(OpList& ops);

}  // namespace strop
