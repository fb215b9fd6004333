#pragma once

#include "kernels/common/resize_taps.h"

namespace strop {

// A nearest or linear Resize seen as [outer, rows, columns, inner], which covers channels-first,
// channels-last and blocked memory.
struct ResizePlane {
  int64_t outer = 1;
  ResizedAxis rows;
  ResizedAxis columns;
  int64_t inner = 1;

  static absl::StatusOr<ResizePlane> Of(const Problem& problem);
};

}  // namespace strop
