#include "kernels/reference/fft.h"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <numbers>

namespace strop {
namespace {

// exp(-2 pi i k / n)
Complex RootOfUnity(int64_t k, int64_t n) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
}

// Eigen has butterflies for these factors. Any other takes quadratic time, and writes to a buffer
// in the plan, which threads could then not share.
bool HasOnlySmallFactors(int64_t n) {
  for (const int factor : {2, 3, 5}) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

int64_t PointsFor(int64_t n) {
  if (HasOnlySmallFactors(n)) return n;
  int64_t points = 2 * n - 1;
  while (!HasOnlySmallFactors(points)) ++points;
  return points;
}

}  // namespace

// The plan that Eigen::FFT wraps. The wrapper makes its plans and buffers during a transform, so it
// allocates and is not thread-safe.
class Fft::Plan {
 public:
  explicit Plan(int points) : points_(points) {
    kiss_.make_twiddles(points, /*inverse=*/false);
    kiss_.factorize(points);
  }

  // Out of place. Only reads the plan.
  void Run(const Complex* signal, Complex* spectrum) {
    // Eigen has no butterfly for a single point.
    if (points_ == 1) {
      *spectrum = *signal;
    } else {
      kiss_.work(/*stage=*/0, spectrum, signal, /*fstride=*/1, /*in_stride=*/1);
    }
  }

 private:
  int points_;
  Eigen::internal::kiss_cpx_fft<double> kiss_;
};

Fft::Fft(int64_t length, bool real)
    : length_(length),
      complex_length_(real && length % 2 == 0 ? length / 2 : length),
      points_(PointsFor(complex_length_)),
      plan_(std::make_unique<Plan>(static_cast<int>(points_))) {
  const int64_t n = complex_length_;
  for (int64_t k = 0; n < length && k < n; ++k) pair_roots_.push_back(RootOfUnity(k, length));
  if (points_ == n) return;

  // As jk = (j² + k² - (k - j)²) / 2, the transform is a convolution between two chirps.
  std::vector<Complex> filter(points_);
  for (int64_t k = 0; k < n; ++k) {
    chirp_.push_back(RootOfUnity(k * k % (2 * n), 2 * n));
    filter[k] = filter[(points_ - k) % points_] = conj(chirp_[k]) / static_cast<double>(points_);
  }
  filter_spectrum_ = std::vector<Complex>(points_);
  plan_->Run(filter.data(), filter_spectrum_.data());
}

Fft::~Fft() = default;

void Fft::TransformComplex(const Complex* signal, Complex* scratch) const {
  if (chirp_.empty()) return plan_->Run(signal, scratch);

  const int64_t n = complex_length_;
  Complex* padded = scratch + points_;
  for (int64_t k = 0; k < n; ++k) padded[k] = signal[k] * chirp_[k];
  std::fill(padded + n, padded + points_, Complex());
  plan_->Run(padded, scratch);
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t k = 0; k < points_; ++k) padded[k] = conj(scratch[k] * filter_spectrum_[k]);
  plan_->Run(padded, scratch);
  for (int64_t k = 0; k < n; ++k) scratch[k] = conj(scratch[k]) * chirp_[k];
}

void Fft::Transform(Complex* buffer) const {
  Complex* scratch = buffer + length_;
  if (pair_roots_.empty()) {
    TransformComplex(buffer, scratch);
    std::copy_n(scratch, length_, buffer);
    return;
  }

  // Even samples become real parts and odd ones imaginary; symmetry tells their spectra apart.
  const int64_t half = complex_length_;
  for (int64_t k = 0; k < half; ++k) buffer[k] = {buffer[2 * k].real(), buffer[2 * k + 1].real()};
  TransformComplex(buffer, scratch);
  for (int64_t k = 0; k < half; ++k) {
    const Complex mirrored = conj(scratch[k == 0 ? 0 : half - k]);
    const Complex even = (scratch[k] + mirrored) * 0.5;
    const Complex odd_times_i = (scratch[k] - mirrored) * 0.5;
    const Complex odd = Complex(odd_times_i.imag(), -odd_times_i.real()) * pair_roots_[k];
    buffer[k] = even + odd;
    buffer[half + k] = even - odd;
  }
}

}  // namespace strop
