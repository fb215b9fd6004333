#include "kernels/reference/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace strop {
namespace {

// exp(-2 pi i k / n)
Complex RootOfUnity(int64_t k, int64_t n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

Complex TimesMinusI(Complex z) { return {z.im, -z.re}; }

// Returns what is left of `n` once the radices are divided out.
int64_t SplitIntoRadices(int64_t n, std::vector<int>& radices) {
  radices.clear();
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n;
}

// The transform of kRadix numbers. `roots` are those of that length.
template <int kRadix>
std::array<Complex, kRadix> Butterfly(const std::array<Complex, kRadix>& x,
                                      const std::array<Complex, kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Complex odd = TimesMinusI(x[1] - x[3]);
    return {x[0] + x[2] + (x[1] + x[3]), x[0] - x[2] + odd, x[0] + x[2] - (x[1] + x[3]),
            x[0] - x[2] - odd};
  } else {
    // Terms j and kRadix - j have conjugate roots, and so have results k and kRadix - k.
    std::array<Complex, kRadix> y = {x[0]};
    for (int k = 1; k <= kRadix / 2; ++k) {
      Complex even = x[0];
      Complex odd{};
      for (int j = 1; j <= kRadix / 2; ++j) {
        even = even + (x[j] + x[kRadix - j]) * roots[j * k % kRadix].re;
        odd = odd + (x[j] - x[kRadix - j]) * roots[j * k % kRadix].im;
      }
      y[0] = y[0] + x[k] + x[kRadix - k];
      y[k] = even - TimesMinusI(odd);
      y[kRadix - k] = even + TimesMinusI(odd);
    }
    return y;
  }
}

// One pass of Stockham's algorithm, over `stride` interleaved transforms.
template <int kRadix>
void StockhamPass(const std::vector<Complex>& roots, int64_t stride, const Complex* from,
                  Complex* to) {
  const int64_t part = std::ssize(roots) / kRadix;
  std::array<Complex, kRadix> own_roots{};
  for (int k = 0; k < kRadix; ++k) own_roots[k] = roots[k * part];
  for (int64_t start = 0; start < part; start += stride) {
    for (int64_t lane = 0; lane < stride; ++lane) {
      std::array<Complex, kRadix> x{};
      for (int k = 0; k < kRadix; ++k) x[k] = from[start + lane + k * part];
      const std::array<Complex, kRadix> y = Butterfly<kRadix>(x, own_roots);
      Complex* out = to + start * kRadix + lane;
      out[0] = y[0];
      for (int k = 1; k < kRadix; ++k) out[k * stride] = y[k] * roots[k * start];
    }
  }
}

}  // namespace

Fft::Fft(int64_t length, bool real)
    : length_(length),
      complex_length_(real && length % 2 == 0 ? length / 2 : length),
      points_(complex_length_) {
  const int64_t n = complex_length_;
  for (int64_t k = 0; n < length && k < n; ++k) pair_roots_.push_back(RootOfUnity(k, length));
  if (SplitIntoRadices(n, radices_) != 1) {
    points_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
    SplitIntoRadices(points_, radices_);
  }
  for (int64_t k = 0; k < points_; ++k) roots_.push_back(RootOfUnity(k, points_));
  if (points_ == n) return;

  // As jk = (j² + k² - (k - j)²) / 2, the transform is a convolution between two chirps.
  std::vector<Complex> filter(2 * points_);
  for (int64_t k = 0; k < n; ++k) {
    chirp_.push_back(RootOfUnity(k * k % (2 * n), 2 * n));
    filter[k] = filter[(points_ - k) % points_] =
        chirp_[k].Conjugate() * (1 / static_cast<double>(points_));
  }
  const Complex* spectrum = RunPasses(filter.data(), filter.data() + points_);
  filter_spectrum_.assign(spectrum, spectrum + points_);
}

Complex* Fft::RunPasses(Complex* data, Complex* spare) const {
  int64_t stride = 1;
  for (const int radix : radices_) {
    const auto pass = radix == 4   ? StockhamPass<4>
                      : radix == 2 ? StockhamPass<2>
                      : radix == 3 ? StockhamPass<3>
                      : radix == 5 ? StockhamPass<5>
                                   : StockhamPass<7>;
    pass(roots_, stride, data, spare);
    std::swap(data, spare);
    stride *= radix;
  }
  return data;
}

void Fft::TransformComplex(Complex* data, Complex* scratch) const {
  const int64_t n = complex_length_;
  if (chirp_.empty()) {
    if (const Complex* result = RunPasses(data, scratch); result != data) {
      std::copy_n(result, n, data);
    }
    return;
  }
  for (int64_t k = 0; k < n; ++k) scratch[k] = data[k] * chirp_[k];
  std::fill(scratch + n, scratch + points_, Complex{});
  const Complex* spectrum = RunPasses(scratch, scratch + points_);
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t k = 0; k < points_; ++k)
    scratch[k] = (spectrum[k] * filter_spectrum_[k]).Conjugate();
  const Complex* convolved = RunPasses(scratch, scratch + points_);
  for (int64_t k = 0; k < n; ++k) data[k] = convolved[k].Conjugate() * chirp_[k];
}

void Fft::Transform(Complex* buffer) const {
  Complex* scratch = buffer + length_;
  if (pair_roots_.empty()) return TransformComplex(buffer, scratch);

  // Even samples become real parts and odd ones imaginary; symmetry tells their spectra apart.
  const int64_t half = complex_length_;
  for (int64_t k = 0; k < half; ++k) buffer[k] = {buffer[2 * k].re, buffer[2 * k + 1].re};
  TransformComplex(buffer, scratch);
  std::copy_n(buffer, half, scratch);
  for (int64_t k = 0; k < half; ++k) {
    const Complex mirrored = scratch[k == 0 ? 0 : half - k].Conjugate();
    const Complex even = (scratch[k] + mirrored) * 0.5;
    const Complex odd = TimesMinusI(scratch[k] - mirrored) * 0.5 * pair_roots_[k];
    buffer[k] = even + odd;
    buffer[half + k] = even - odd;
  }
}

}  // namespace strop
