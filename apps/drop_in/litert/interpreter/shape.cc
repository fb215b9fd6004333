#include "apps/drop_in/litert/interpreter/shape.h"

#include <algorithm>

namespace strop::litert {

bool Fits(ShapeSpan declared, ShapeSpan shape) {
  return std::ranges::equal(
      declared, shape, [](int64_t own, int64_t size) { return own == kDynamic || own == size; });
}

bool Fits(const PortInfo& port, ShapeSpan shape) {
  const std::optional<Shape> declared = port.shape();
  return !declared || Fits(*declared, shape);
}

std::optional<Shape> FixedShape(const PortInfo& port) {
  std::optional<Shape> shape = port.shape();
  if (shape && std::ranges::count(*shape, kDynamic) > 0) shape.reset();
  return shape;
}

}  // namespace strop::litert
