// Arithmetic on the wide types that is defined for every value: integers wrap, NaN passes through.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace strop::wide {

// The type in which arithmetic on Wide wraps.
template <typename Wide>
using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;

template <typename Wide>
Wide Add(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) + static_cast<Wrapping<Wide>>(b));
}

template <typename Wide>
Wide Multiply(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) * static_cast<Wrapping<Wide>>(b));
}

template <typename Wide>
Wide Negate(Wide x) {
  return static_cast<Wide>(-static_cast<Wrapping<Wide>>(x));
}

template <typename Wide>
bool IsNegative(Wide x) {
  return x < Wide{0};
}

template <typename Wide>
Wide Abs(Wide x) {
  if constexpr (std::is_floating_point_v<Wide>) return std::fabs(x);
  return IsNegative(x) ? Negate(x) : x;
}

template <typename Wide>
Wide Max(Wide a, Wide b) {
  return b > a || std::isnan(b) ? b : a;
}

template <typename Wide>
Wide Min(Wide a, Wide b) {
  return b < a || std::isnan(b) ? b : a;
}

}  // namespace strop::wide
