#pragma once

#include "schema/graph/attributes.h"

namespace strop {

// A Transpose's `perm`, which by default reverses the axes.
Dims TransposePermutation(const Attributes& attrs, int64_t rank);

}  // namespace strop
