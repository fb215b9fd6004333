#pragma once

#include "schema/tensor/dims.h"

namespace strop {

// For every index of `dims`, copies the element at that index from `source` to `target`: the inner
// loop of transposes, slices, concatenations and fills. Strides are in elements; the source's may
// be zero or negative. Elements take 1, 2, 4 or 8 bytes. Multi-threaded, and allocates nothing.
void CopyStrided(size_t element_size, DimSpan dims, const void* source, DimSpan source_strides,
                 void* target, DimSpan target_strides);

}  // namespace strop
