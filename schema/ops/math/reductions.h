#pragma once

#include "schema/graph/attributes.h"

namespace strop {

// The axes that a Reduce operator works along, counted from the front and sorted. `given` is its
// input 1, which has passed CheckAxes, or empty if that is omitted. Never allocates.
Dims ReducedAxes(DimSpan given, int64_t rank, const Attributes& attrs);

}  // namespace strop
