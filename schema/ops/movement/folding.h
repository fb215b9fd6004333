#pragma once

#include "schema/ops/window.h"

namespace strop {

using FoldedAxes = absl::InlinedVector<WindowAxis, Window::kAxes>;

// The window that Col2Im or MaxUnpool undoes: `block` is its size, and the attributes give strides,
// dilations and pads. `input` and `output` are left to the caller. Allocates nothing.
absl::StatusOr<FoldedAxes> FoldedWindow(const Attributes& attrs, DimSpan block);

// How many places the window takes along an image axis of this size.
Dim WindowPlaces(const WindowAxis& axis, const Dim& size);

}  // namespace strop
