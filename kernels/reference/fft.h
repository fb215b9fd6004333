// The fast Fourier transform, in O(n log n) for every length.
//
// The transform itself is Eigen's KISS FFT. That takes quadratic time for a large prime factor, so
// such lengths are first turned into a convolution of a quick length (Bluestein's algorithm).
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace strop {

using Complex = std::complex<double>;

// The tables for forward transforms of one length. Thread-safe.
class Fft {
 public:
  // Eigen computes indices in an int, up to four times the length of Bluestein's convolution.
  static constexpr int64_t kLongest = int64_t{1} << 27;

  // If `real`, every signal's imaginary parts are zero, which halves the work for an even length.
  Fft(int64_t length, bool real);
  ~Fft();

  int64_t buffer_size() const { return length_ + 2 * points_; }

  // Replaces the signal at the start of `buffer` by its spectrum. Allocates nothing.
  void Transform(Complex* buffer) const;

 private:
  class Plan;

  // Writes the spectrum of `complex_length_` numbers to the start of `scratch`.
  void TransformComplex(const Complex* signal, Complex* scratch) const;

  int64_t length_;
  // Half the length if adjacent real samples are paired into complex numbers, and else all of it.
  int64_t complex_length_;
  // The length that Eigen transforms: `complex_length_`, or that of Bluestein's convolution.
  int64_t points_;
  std::unique_ptr<Plan> plan_;
  // Empty unless real samples are paired.
  std::vector<Complex> pair_roots_;
  // Both are empty unless Bluestein's algorithm is used.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_spectrum_;
};

}  // namespace strop
