#pragma once

#include "schema/tensor/dims.h"

namespace strop {

// A tensor seen as [outer, size, inner], to be worked on along the middle axis.
struct MiddleAxis {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  // The middle is the axes from `first` up to, but without, `end`.
  static MiddleAxis Of(DimSpan dims, int64_t first, int64_t end) {
    return {ElementCount(dims.first(first)), ElementCount(dims.subspan(first, end - first)),
            ElementCount(dims.subspan(end))};
  }
  // `axis` may be negative.
  static MiddleAxis Of(DimSpan dims, int64_t axis) {
    if (axis < 0) axis += std::ssize(dims);
    return Of(dims, axis, axis + 1);
  }
};

}  // namespace strop
