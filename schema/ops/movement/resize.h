// What Resize's shape rule and its kernels must agree on.
#pragma once

#include "schema/graph/attributes.h"

namespace strop {

inline constexpr int kResizeRoi = 1;
inline constexpr int kResizeScales = 2;
inline constexpr int kResizeSizes = 3;

// The axes that roi, scales and sizes describe, as given.
Dims ResizeAxes(const Attributes& attrs, int64_t rank);

// The one scale of all `axes` under a keep_aspect_ratio_policy other than "stretch".
float AspectKeepingScale(const Attributes& attrs, DimSpan dims, DimSpan axes, DimSpan sizes);

}  // namespace strop
