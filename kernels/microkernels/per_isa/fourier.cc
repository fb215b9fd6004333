// The passes of a mixed-radix FFT, with one signal in each lane.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

struct Point {
  Floats re;
  Floats im;

  HWY_INLINE static Point At(const float* points, int64_t index) {
    return {Load(points + 2 * index * kLanes), Load(points + (2 * index + 1) * kLanes)};
  }
  HWY_INLINE static Point Root(const float* roots, int64_t index) {
    return {Splat(roots[2 * index]), Splat(roots[2 * index + 1])};
  }
  HWY_INLINE void StoreAt(float* points, int64_t index) const {
    Store(re, points + 2 * index * kLanes);
    Store(im, points + (2 * index + 1) * kLanes);
  }

  HWY_INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
  HWY_INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
  HWY_INLINE Point operator*(Floats b) const { return {re * b, im * b}; }
  HWY_INLINE Point operator*(Point b) const {
    return {hn::NegMulAdd(im, b.im, re * b.re), hn::MulAdd(re, b.im, im * b.re)};
  }
  HWY_INLINE Point Conjugate() const { return {re, hn::Neg(im)}; }
  HWY_INLINE Point TimesMinusI() const { return {im, hn::Neg(re)}; }
};

// The butterfly: a DFT of kRadix points, whose twiddle factors are every `root_step`th of `roots`.
template <int kRadix>
HWY_INLINE void TransformFew(const Point (&x)[kRadix], const float* roots, int64_t root_step,
                             Point (&y)[kRadix]) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    const Point odd = (x[1] - x[3]).TimesMinusI();
    y[0] = x[0] + x[2] + (x[1] + x[3]);
    y[1] = x[0] - x[2] + odd;
    y[2] = x[0] + x[2] - (x[1] + x[3]);
    y[3] = x[0] - x[2] - odd;
  } else {
    // Terms j and kRadix - j have conjugate roots, and so have results k and kRadix - k.
    y[0] = x[0];
    STROP_UNROLLED
    for (int k = 1; k <= kRadix / 2; ++k) {
      Point even = x[0];
      Point odd = {Splat(0), Splat(0)};
      STROP_UNROLLED
      for (int j = 1; j <= kRadix / 2; ++j) {
        const Point root = Point::Root(roots, j * k % kRadix * root_step);
        even = even + (x[j] + x[kRadix - j]) * root.re;
        odd = odd + (x[j] - x[kRadix - j]) * root.im;
      }
      y[0] = y[0] + x[k] + x[kRadix - k];
      y[k] = even - odd.TimesMinusI();
      y[kRadix - k] = even + odd.TimesMinusI();
    }
  }
}

template <int kRadix>
void PassOfRadix(int64_t points, int64_t stride, const float* roots, const float* from, float* to) {
  const int64_t part = points / kRadix;
  for (int64_t start = 0; start < part; start += stride) {
    for (int64_t i = 0; i < stride; ++i) {
      Point x[kRadix];
      Point y[kRadix];
      STROP_UNROLLED
      for (int k = 0; k < kRadix; ++k) x[k] = Point::At(from, start + i + k * part);
      TransformFew(x, roots, part, y);
      STROP_UNROLLED
      for (int k = 0; k < kRadix; ++k) {
        const Point turned = k == 0 ? y[k] : y[k] * Point::Root(roots, k * start);
        turned.StoreAt(to, start * kRadix + i + k * stride);
      }
    }
  }
}

void RunFourierPass(int radix, int64_t points, int64_t stride, const float* roots,
                    const float* from, float* to) {
  const auto pass = radix == 4   ? PassOfRadix<4>
                    : radix == 2 ? PassOfRadix<2>
                    : radix == 3 ? PassOfRadix<3>
                                 : PassOfRadix<5>;
  pass(points, stride, roots, from, to);
}

// The even samples went in as real parts and the odd ones as imaginary parts. Conjugate symmetry
// separates their two spectra, and one radix-2 step joins them.
void UntanglePairs(int64_t points, int64_t count, const float* roots, const float* from,
                   float* to) {
  for (int64_t bin = 0; bin < count; ++bin) {
    const int64_t k = bin < points ? bin : bin - points;
    const Point own = Point::At(from, k);
    const Point mirrored = Point::At(from, k == 0 ? 0 : points - k).Conjugate();
    const Point odd = (own - mirrored).TimesMinusI() * Point::Root(roots, bin);
    ((own + mirrored + odd) * Splat(0.5F)).StoreAt(to, bin);
  }
}

}  // namespace

void AddFft(MicrokernelTable& ukernels) { ukernels.fourier = {RunFourierPass, UntanglePairs}; }

}  // namespace strop::simd::STROP_SIMD_ISA
