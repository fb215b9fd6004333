// Logarithms, within a few units in the last place.
#pragma once

#include "kernels/microkernels/per_isa/activations.h"

namespace strop::simd::STROP_SIMD_ISA {

// log(1 + x) = 2 atanh(x / (2 + x)), whose series is short for x from -1/2 to 1.
HWY_INLINE Floats LogOfOnePlus(Floats x) {
  const Floats s = Divide(x, x + Splat(2));
  const Floats series =
      Polynomial(s * s, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13, 2.0F / 15);
  return hn::MulAdd(s * s * s, series, s + s);
}

// x = 2^exponent * e^rest, where the second factor is within a square root of 2 of 1.
struct SplitLog {
  Floats exponent;
  Floats rest;
};

// For a positive normal number.
HWY_INLINE SplitLog SplitLogarithm(Floats x) {
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const Ints bits = hn::BitCast(kInts, x);
  const Ints exponent = hn::ShiftRight<23>(bits - SplatInt(kRootOfHalf));
  const Floats mantissa = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent));
  return {ToFloats(exponent), LogOfOnePlus(mantissa - Splat(1))};
}

inline constexpr float kLn2 = 0.693147181F;
inline constexpr float kLeastNormal = 0x1p-126F;

HWY_INLINE Floats Logarithm(Floats x) {
  const auto is_tiny = x < Splat(kLeastNormal);
  const SplitLog split = SplitLogarithm(hn::IfThenElse(is_tiny, x * Splat(0x1p23F), x));
  const Floats exponent = split.exponent - hn::IfThenElseZero(is_tiny, Splat(23));
  const Floats usual = hn::MulAdd(exponent, Splat(kLn2), split.rest);
  const Floats rare = hn::IfThenElse(x == Splat(0), Splat(-kInfinity),
                                     hn::IfThenElse(x < Splat(0), Splat(__builtin_nanf("")), x));
  return hn::IfThenElse(hn::And(x > Splat(0), x < Splat(kInfinity)), usual, rare);
}

}  // namespace strop::simd::STROP_SIMD_ISA
