// What a problem's constant inputs tell about it.
#pragma once

#include "schema/ops/problem.h"
#include "schema/support/status.h"

namespace strop {

// Of a Reduce operator, counted from the front and sorted. Unsupported unless they are constant.
absl::StatusOr<Dims> ConstantReducedAxes(const Problem& problem);

// Whether a quantized product's weights still fit in a signed byte without their zero points. Only
// such weights can be multiplied as bytes.
bool HasCentredWeights(const Problem& problem);

}  // namespace strop
