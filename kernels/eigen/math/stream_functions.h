// The loops of single elementwise operators, for kernels that run several in a row.
#pragma once

#include "kernels/eigen/math/lanes.h"
#include "schema/graph/op_id.h"

namespace strop {

// `y` may be one of the inputs.
using StreamFunction = void (*)(const lanes::Stream* inputs, float* y, int64_t count);

// The operator must be one that has such a loop.
StreamFunction UnaryStreamFunction(OpId op);
StreamFunction BinaryStreamFunction(OpId op);

}  // namespace strop
