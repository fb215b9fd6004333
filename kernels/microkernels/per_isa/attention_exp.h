#pragma once

#include "kernels/microkernels/per_isa/activations.h"

namespace strop::simd::STROP_SIMD_ISA {

// e^x for x <= 0, as a weight before normalizing. It takes a quarter less time than ExpOfNegative,
// since its error need only be small beside 1, the largest weight, and attention flushes subnormal
// numbers anyway. NaN passes through.
HWY_INLINE Floats AttentionWeight(Floats x) {
  constexpr float kLog2E = 1.44269504F;
  // Here n is -127, whose power of two comes out as 0.
  constexpr float kVanishing = -88;
  x = AtLeast(x, Splat(kVanishing));
  const Floats shifted = hn::MulAdd(x, Splat(kLog2E), Splat(kExponentShift));
  const Floats r = hn::MulAdd(x, Splat(kLog2E), Splat(kExponentShift) - shifted);
  return PowerOfTwo(shifted) * Polynomial(r, 1.0F, 0.693146978F, 0.240222421F, 0.055507336F,
                                          0.00967151156F, 0.00132647665F);
}

}  // namespace strop::simd::STROP_SIMD_ISA
