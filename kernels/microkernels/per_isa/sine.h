// Sine and cosine, within three units in the last place for every argument.
#pragma once

#include "kernels/microkernels/per_isa/activations.h"
#include "kernels/microkernels/per_isa/groups.h"

namespace strop::simd::STROP_SIMD_ISA {

// From here on, LessQuarterTurns would lose bits.
inline constexpr float kLargeAngle = HWY_NATIVE_FMA ? 0x1p20F : 0x1p13F;

// x - n * pi / 2, by Cody and Waite's method: the constant comes in parts, so that what cancels is
// exact. Without FMA the leading parts have so few bits that their products with n are exact.
HWY_INLINE Floats LessQuarterTurns(Floats x, Floats n) {
#if HWY_NATIVE_FMA
  constexpr float kParts[] = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
#else
  constexpr float kParts[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
#endif
  STROP_UNROLLED
  for (const float part : kParts) x = hn::NegMulAdd(n, Splat(part), x);
  return x;
}

// The sine, or the cosine, which is the sine a quarter turn later. For magnitudes below
// kLargeAngle; NaN passes through.
class ModerateSine {
 public:
  explicit ModerateSine(bool is_cosine)
      : shift_(Splat(kRoundingShift + (is_cosine ? 1.0F : 0.0F))),
        odd_sign_(Splat(is_cosine ? 0.0F : -0.0F)) {}

  // Each step waits for the one before, so the vectors take their steps side by side.
  HWY_INLINE Group operator()(const Group& x) const {
    constexpr float kTwoOverPi = 0.636619772F;
    // The shift leaves the quadrant in the two lowest bits.
    const Group shifted = Apply(
        [&](Floats angle) { return hn::MulAdd(hn::Abs(angle), Splat(kTwoOverPi), shift_); }, x);
    const Group rests =
        Apply([&](Floats angle,
                  Floats turns) { return LessQuarterTurns(hn::Abs(angle), turns - shift_); },
              x, shifted);
    const Group squares = Apply([](Floats r) { return r * r; }, rests);
    // These are minimax fits up to 0.83, as the count of turns may be rounded the wrong way.
    const Group sines = Apply(
        [](Floats r, Floats square) {
          return hn::MulAdd(r * square,
                            Polynomial(square, -0.166666493F, 0.00833186973F, -0.000194771856F), r);
        },
        rests, squares);
    const Group cosines = Apply(
        [](Floats square) {
          return hn::MulAdd(
              square, Polynomial(square, -0.5F, 0.0416666381F, -0.00138869195F, 2.43895665e-05F),
              Splat(1));
        },
        squares);
    return Apply(
        [&](Floats angle, Floats turns, Floats sine, Floats cosine) {
          const Ints quadrant = hn::BitCast(kInts, turns);
          const Floats low_bit = hn::BitCast(kFloats, hn::ShiftLeft<31>(quadrant));
          const Floats high_bit = hn::BitCast(kFloats, hn::ShiftLeft<30>(quadrant));
          const Floats sign =
              hn::Xor(hn::And(high_bit, hn::SignBit(kFloats)), hn::And(angle, odd_sign_));
          return hn::Xor(hn::IfNegativeThenElse(low_bit, cosine, sine), sign);
        },
        x, shifted, sines, cosines);
  }

 private:
  Floats shift_;
  // The sign bit if the function is odd, and else 0.
  Floats odd_sign_;
};

}  // namespace strop::simd::STROP_SIMD_ISA
