// Log, Erf, Sin, Cos, Softplus, Mish and Pow.
#include "kernels/microkernels/per_isa/groups.h"
#include "kernels/microkernels/per_isa/logarithm.h"
#include "kernels/microkernels/per_isa/sine.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// erf is an odd polynomial for |x| < 1, and 1 - exp(polynomial) beyond. Both are minimax fits.
HWY_INLINE Floats ErrorFunction(Floats x) {
  constexpr float kSaturated = 4;
  const Floats t = AtMost(hn::Abs(x), Splat(kSaturated));
  const Floats near =
      t * Polynomial(t * t, 1.12837917F, -0.376126271F, 0.112836002F, -0.0268544447F,
                     0.00518953548F, -0.000802084192F, 7.88912008e-05F);
  const Floats tail =
      ExpOfNegative(Polynomial(t, -0.000353699292F, -1.12704012F, -0.638225542F, -0.103037486F,
                               0.0218053742F, -0.00293962128F, 0.000185575435F));
  return hn::CopySign(hn::IfThenElse(t < Splat(1), near, Splat(1) - tail), x);
}

HWY_INLINE Floats Softplus(Floats x) {
  return AtLeast(x, Splat(0)) + LogOfOnePlus(ExpOfNegative(MinusAbs(x)));
}

// tanh(log(1 + e)) = n / (n + 2), where n = e * (e + 2).
HWY_INLINE Floats Mish(Floats x) {
  constexpr float kSaturated = 20;
  const Floats e = Exponential(AtMost(x, Splat(kSaturated)));
  const Floats n = e * (e + Splat(2));
  return x * Divide(n, n + Splat(2));
}

// For whole groups. It stops at the first that has a large angle, and returns how far it came. A
// call of the C library here would evict the constants from their registers.
HWY_NOINLINE HWY_FLATTEN int64_t ModerateSines(bool is_cosine, const float* x, float* y,
                                               int64_t count) {
  const ModerateSine sine(is_cosine);
  int64_t i = 0;
  for (; i + kGroupLanes <= count; i += kGroupLanes) {
    const Group angles = LoadGroup(x + i);
    auto is_large = hn::Abs(angles.vectors[0]) >= Splat(kLargeAngle);
    STROP_UNROLLED
    for (int v = 1; v < kGroupVectors; ++v) {
      is_large = hn::Or(is_large, hn::Abs(angles.vectors[v]) >= Splat(kLargeAngle));
    }
    if (HWY_UNLIKELY(!hn::AllFalse(kFloats, is_large))) break;
    StoreGroup(sine(angles), y + i);
  }
  return i;
}

HWY_NOINLINE void Sines(bool is_cosine, FloatRun x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kGroupLanes) {
    if (x.step != 0) i += ModerateSines(is_cosine, x.data + i, y + i, count - i);
    if (i == count) return;
    // This group is short, is broadcast, or has a large angle.
    const int64_t lanes = Least(kGroupLanes, count - i);
    float moderate[kGroupLanes] = {};
    for (int64_t j = 0; j < lanes; ++j) {
      const float angle = x.data[(i + j) * x.step];
      moderate[j] = __builtin_fabsf(angle) >= kLargeAngle ? 0 : angle;
    }
    ModerateSines(is_cosine, moderate, moderate, kGroupLanes);
    for (int64_t j = 0; j < lanes; ++j) {
      const float angle = x.data[(i + j) * x.step];
      const bool is_large = __builtin_fabsf(angle) >= kLargeAngle;
      y[i + j] = !is_large   ? moderate[j]
                 : is_cosine ? __builtin_cosf(angle)
                             : __builtin_sinf(angle);
    }
  }
}

HWY_NOINLINE Floats LibraryPower(Floats base, Floats exponent) {
  float bases[kLanes];
  float exponents[kLanes];
  Store(base, bases);
  Store(exponent, exponents);
  for (int64_t i = 0; i < kLanes; ++i) bases[i] = __builtin_powf(bases[i], exponents[i]);
  return Load(bases);
}

HWY_INLINE Floats Power(Floats base, Floats exponent) {
  // Lanes beyond these limits go to the C library: the error grows with the exponent, and
  // 2^doublings must be a normal number.
  constexpr float kLargestExponent = 8;
  constexpr float kMostDoublings = 120;
  const Floats magnitude = hn::Abs(base);
  const SplitLog split = SplitLogarithm(magnitude);
  // The top 12 bits of the exponent, whose product with the base's binary exponent is exact.
  const Floats high = hn::And(exponent, hn::BitCast(kFloats, SplatInt(-4096)));
  const Floats doublings = high * split.exponent;
  const Floats shifted = doublings + Splat(kExponentShift);
  const Floats fraction =
      hn::MulAdd(exponent - high, split.exponent, doublings - (shifted - Splat(kExponentShift)));
  const SplitExp rest = SplitExponential(hn::MulAdd(exponent, split.rest, fraction * Splat(kLn2)));
  const Floats size = (rest.excess + Splat(1)) * PowerOfTwo(rest.shifted) * PowerOfTwo(shifted);

  const Ints whole = hn::NearestInt(exponent);
  const Floats sign = hn::And(base, hn::BitCast(kFloats, hn::ShiftLeft<31>(whole)));
  const auto is_whole = ToFloats(whole) == exponent;
  const auto vanishes = hn::And(base == Splat(0), exponent > Splat(0));
  const auto in_range =
      hn::And(hn::And(magnitude >= Splat(kLeastNormal), magnitude < Splat(kInfinity)),
              hn::Abs(doublings) < Splat(kMostDoublings));
  const auto is_usual =
      hn::And(hn::Or(vanishes, hn::And(in_range, hn::Or(base > Splat(0), is_whole))),
              hn::Abs(exponent) <= Splat(kLargestExponent));
  const Floats usual =
      hn::Or(hn::IfThenZeroElse(vanishes, size), hn::IfThenElseZero(is_whole, sign));
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_usual))) return usual;
  return hn::IfThenElse(is_usual, usual, LibraryPower(base, exponent));
}

HWY_FLATTEN void ComputeTranscendental(Transcendental function, FloatRun a, FloatRun b, float* y,
                                       int64_t count) {
  const auto map = [&](int64_t start, const auto& compute) {
    for (int64_t i = start; i < count; i += kLanes) {
      StoreFirst(compute(Read(a, i, count - i), i), y + i, count - i);
    }
  };
  const auto unary = [&](const auto& compute) {
    const int64_t grouped = a.step != 0 ? InGroups(count) : 0;
    MapGroups(y, grouped, compute, a.data);
    map(grouped, [&](Floats x, int64_t) { return compute(x); });
  };
  switch (function) {
    case Transcendental::kLog:
      return unary([](Floats x) { return Logarithm(x); });
    case Transcendental::kErf:
      // Its constants leave no registers for a group.
      return map(0, [](Floats x, int64_t) { return ErrorFunction(x); });
    case Transcendental::kSin:
    case Transcendental::kCos:
      return Sines(function == Transcendental::kCos, a, y, count);
    case Transcendental::kSoftplus:
      return unary([](Floats x) { return Softplus(x); });
    case Transcendental::kMish:
      return unary([](Floats x) { return Mish(x); });
    case Transcendental::kPow:
      return map(0, [&](Floats x, int64_t i) {
        // Lanes past the end get a base of 1, so that they do not set off the slow path.
        const Floats base =
            hn::IfThenElse(hn::FirstN(kFloats, Least(count - i, kLanes)), x, Splat(1));
        return Power(base, Read(b, i, count - i));
      });
  }
}

}  // namespace

void AddTranscendentals(MicrokernelTable& ukernels) {
  ukernels.transcendental = ComputeTranscendental;
}

}  // namespace strop::simd::STROP_SIMD_ISA
