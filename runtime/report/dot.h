// Drawings in Graphviz's language.
#pragma once

#include <string>

#include "runtime/report/drawing.h"

namespace strop {

// With labels and colours.
std::string ToDot(const Drawing& drawing);

// Graphviz's SVG of empty boxes, with the ids "box0", "box1" and so on: no text from the model goes
// into it. Arrows that span very many rows are left out.
absl::StatusOr<std::string> LayOut(const Drawing& drawing);

}  // namespace strop
