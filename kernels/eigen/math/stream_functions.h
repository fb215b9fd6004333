// The loops of single elementwise operators, for kernels that run several in a row.
#pragma once

#include "absl/strings/string_view.h"

#include "kernels/eigen/math/lanes.h"

namespace strop {

// `y` may be one of the inputs.
using StreamFunction = void (*)(const lanes::Stream* inputs, float* y, int64_t count);

// The operator must be one that has such a loop.
StreamFunction UnaryStreamFunction(absl::string_view op);
StreamFunction BinaryStreamFunction(absl::string_view op);

}  // namespace strop
