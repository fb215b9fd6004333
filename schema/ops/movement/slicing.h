#pragma once

#include "schema/tensor/dims.h"

namespace strop {

// The elements of a dense tensor that lie at offset + index * strides.
struct StridedView {
  int64_t offset = 0;
  Dims strides;
};

// What a Slice reads, for arguments that its shape rule accepts. `axes` and `steps` are empty if
// omitted. Allocates nothing.
StridedView SliceView(DimSpan dims, DimSpan starts, DimSpan ends, DimSpan axes, DimSpan steps);

}  // namespace strop
