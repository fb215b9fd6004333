// Apart from lanes.h, because Eigen's special functions are slow to compile.
#pragma once

#include <unsupported/Eigen/SpecialFunctions>

#include "kernels/eigen/math/lanes.h"

namespace strop::lanes {

// Exactly 1 or -1 for large arguments, which GELU relies on to vanish.
inline Lanes Erf(Lanes x) {
  if constexpr (!kHasExactVectors) return EachLane(erff, x);
  constexpr float kSaturated = 3.92F;  // From here on, the true value rounds to 1.
  const Lanes estimate = Clamp(packets::perf(x.packet), -1, 1);
  return Select(kSaturated < Abs(x), Clamp(x, -1, 1), estimate);
}

}  // namespace strop::lanes
