// Exponentials and activations, within a few units in the last place. NaN passes through.
// The polynomials are minimax fits.
#pragma once

#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {

// Coefficients run from the constant term up.
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else if constexpr (HWY_ARCH_ARM && sizeof...(rest) > 1) {
    // Arm's multiply-add overwrites the addend, so each of Horner's steps would copy a constant.
    // Two terms a step need half as many copies, and wait half as long.
    return [x, first](float second, auto... higher) {
      return hn::MulAdd(Polynomial(x, higher...), x * x, Polynomial(x, first, second));
    }(rest...);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

// The magic-number trick: adding this rounds a small float to an integer n, and leaves n + 127 in
// the low bits, ready to be shifted into a float's exponent.
inline constexpr float kExponentShift = 12582912.0F + 127;

HWY_INLINE Floats PowerOfTwo(Floats shifted) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
}

// e^x = 2^n * (1 + excess), where `shifted` is n + `shift`.
struct SplitExp {
  Floats shifted;
  Floats excess;
};

// With kNegates it splits e^-x as 2^n * (1 - excess), which takes no more instructions.
template <bool kNegates = false>
HWY_INLINE SplitExp SplitExponential(Floats x, float shift = kExponentShift) {
  constexpr float kLog2E = 1.44269504F;
  // The first part of ln 2 has few bits, so that its product with n is exact.
  constexpr float kLn2High = 355.0F / 512;
  constexpr auto kLn2Low = static_cast<float>(0.6931471805599453 - 355.0 / 512);
  constexpr float kSign = kNegates ? -1 : 1;
  const Floats shifted = hn::MulAdd(x, Splat(kSign * kLog2E), Splat(shift));
  const Floats n = shifted - Splat(shift);
  // The remainder, times kSign.
  const Floats r =
      hn::NegMulAdd(n, Splat(kSign * kLn2Low), hn::NegMulAdd(n, Splat(kSign * kLn2High), x));
  const Floats tail = Polynomial(r, kSign * 0.5F, 0.166665432F, kSign * 0.0416662826F,
                                 0.00836656487F, kSign * 0.00139464153F);
  return {shifted, hn::MulAdd(r * r, tail, r)};
}

// e^x for x <= 0. It is first computed 2^25 times too large, so that the last multiplication can
// round it to a subnormal number.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  // Here n + 25 is -127, whose power of two comes out as 0 without the slow path of an underflow.
  constexpr float kVanishing = -105.3F;
  const SplitExp split = SplitExponential(AtLeast(x, Splat(kVanishing)), kExponentShift + 25);
  const Floats power = PowerOfTwo(split.shifted);
  return hn::MulAdd(split.excess, power, power) * Splat(0x1p-25F);
}

HWY_INLINE Floats Expm1OfNegative(Floats x) {
  // Here n is -127, whose power of two comes out as 0.
  constexpr float kVanishing = -88;
  const SplitExp split = SplitExponential(AtLeast(x, Splat(kVanishing)));
  const Floats power = PowerOfTwo(split.shifted);
  return hn::MulAdd(split.excess, power, power - Splat(1));
}

// e^x for any x. The power of two is applied in two halves, so that the result can overflow or be
// subnormal.
HWY_INLINE Floats Exponential(Floats x) {
  const SplitExp split = SplitExponential(Clamp(x, Splat(-105), Splat(90)));
  const Floats n = split.shifted - Splat(kExponentShift);
  const Floats half = hn::MulAdd(n, Splat(0.5F), Splat(kExponentShift));
  const Floats rest = split.shifted - (half - Splat(kExponentShift));
  return (split.excess + Splat(1)) * PowerOfTwo(half) * PowerOfTwo(rest);
}

HWY_INLINE Floats MinusAbs(Floats x) { return hn::Or(x, hn::SignBit(kFloats)); }

// a / b within a unit in the last place, for a finite `a` and a normal `b`. ARMv7 corrects an
// estimate, which is several times quicker than its four scalar divisions.
HWY_INLINE Floats Quotient(Floats a, Floats b) {
#if HWY_ARCH_ARM_V7
  const Floats rough(vrecpeq_f32(b.raw));
  const Floats reciprocal = rough * Floats(vrecpsq_f32(b.raw, rough.raw));
  const Floats guess = a * reciprocal;
  return hn::MulAdd(hn::NegMulAdd(guess, b, a), reciprocal, guess);
#else
  return a / b;
#endif
}

HWY_INLINE Floats Sigmoid(Floats x) {
  if constexpr (HWY_ARCH_ARM) {
    // 1 / (1 + e^-x), with both sides 2^26 times too small, so that e^-x stays finite until the
    // result has vanished. At the upper bound the result is 1.
    const Floats unit = Splat(0x1p-26F);
    const SplitExp split =
        SplitExponential</*kNegates=*/true>(Clamp(x, Splat(-105), Splat(20)), kExponentShift - 26);
    const Floats power = PowerOfTwo(split.shifted);
    return Quotient(unit, hn::NegMulAdd(split.excess, power, power + unit));
  }
  const Floats e = ExpOfNegative(MinusAbs(x));
  return Divide(hn::IfThenElse(x > Splat(0), Splat(1), e), e + Splat(1));
}

HWY_INLINE Floats Tanh(Floats x) {
  const Floats m = Expm1OfNegative(MinusAbs(x + x));
  return hn::CopySign(Quotient(m, m + Splat(2)), x);
}

// x times the normal distribution function. Its tail beyond |x| is fitted as 2^polynomial(|x|),
// which needs no division.
HWY_INLINE Floats Gelu(Floats x) {
  constexpr float kEndOfFit = 6;  // The tail is below 1e-9 from there.
  const Floats t = AtMost(hn::Abs(x), Splat(kEndOfFit));
  const Floats exponent =
      Polynomial(t, -0.999999759F, -1.15111704F, -0.459109891F, -0.0528027094F, 0.00752170541F,
                 -0.000499118725F, -3.19645351e-05F, 6.12223997e-06F);
  const Floats shifted = exponent + Splat(kExponentShift);
  const Floats r = exponent - (shifted - Splat(kExponentShift));
  const Floats tail =
      PowerOfTwo(shifted) *
      Polynomial(r, 1.0F, 0.693146978F, 0.240222421F, 0.055507336F, 0.00967151156F, 0.00132647665F);
  const Floats beyond = hn::IfThenElseZero(t < Splat(kEndOfFit), tail);
  return x * hn::IfThenElse(x > Splat(0), Splat(1) - beyond, beyond);
}

// Calls `body` with the activation, as a function of one vector.
template <typename Body>
HWY_INLINE void WithActivation(const ActivationArgs& activation, const Body& body) {
  const Floats alpha = Splat(activation.alpha);
  const Floats beta = Splat(activation.beta);
  const Floats zero = Splat(0);
  const Floats one = Splat(1);
  switch (activation.kind) {
    case ActivationKind::kPRelu:
      // It is no function of one vector. ActivateRows has a loop for it.
      __builtin_unreachable();
    case ActivationKind::kNone:
      return body([](Floats x) { return x; });
    case ActivationKind::kRelu:
      return body([=](Floats x) { return AtLeast(x, zero); });
    case ActivationKind::kClip:
      return body([=](Floats x) { return Clamp(x, alpha, beta); });
    case ActivationKind::kLeakyRelu:
      return body([=](Floats x) { return hn::IfThenElse(x < zero, x * alpha, x); });
    case ActivationKind::kElu:
      return body([=](Floats x) {
        return hn::IfThenElse(x < zero, alpha * Expm1OfNegative(MinusAbs(x)), x);
      });
    case ActivationKind::kHardSigmoid:
      return body([=](Floats x) { return Clamp(hn::MulAdd(x, alpha, beta), zero, one); });
    case ActivationKind::kHardSwish:
      return body([=](Floats x) {
        return x * Clamp(hn::MulAdd(x, Splat(1.0F / 6), Splat(0.5F)), zero, one);
      });
    case ActivationKind::kSigmoid:
      return body([](Floats x) { return Sigmoid(x); });
    case ActivationKind::kTanh:
      return body([](Floats x) { return Tanh(x); });
    case ActivationKind::kSilu:
      return body([](Floats x) { return x * Sigmoid(x); });
    case ActivationKind::kGelu:
      return body([](Floats x) { return Gelu(x); });
    case ActivationKind::kGeluTanh:
      // (1 + tanh(u)) / 2 is sigmoid(2u).
      return body([](Floats x) {
        constexpr float kTwiceRoot = 1.59576912F;  // 2 * sqrt(2 / pi)
        return x * Sigmoid(x * Polynomial(x * x, kTwiceRoot, kTwiceRoot * 0.044715F));
      });
  }
}

}  // namespace strop::simd::STROP_SIMD_ISA
