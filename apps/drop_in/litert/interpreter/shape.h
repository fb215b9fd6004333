#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/drop_in/common/shape_text.h"
#include "strop/strop.hpp"

namespace strop::litert {

using Shape = std::vector<int64_t>;
using ShapeSpan = std::span<const int64_t>;

// A dynamic dimension, in a port's shape and in a tensor's shape signature.
inline constexpr int64_t kDynamic = -1;

// Whether `shape` differs from `declared` only in dynamic dimensions.
bool Fits(ShapeSpan declared, ShapeSpan shape);
bool Fits(const PortInfo& port, ShapeSpan shape);
// Nothing if a dimension is dynamic.
std::optional<Shape> FixedShape(const PortInfo& port);

using drop_in::ShapeText;

}  // namespace strop::litert
