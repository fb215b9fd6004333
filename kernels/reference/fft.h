// The fast Fourier transform, in O(n log n) for every length.
#pragma once

#include <cstdint>
#include <vector>

namespace strop {

// Not std::complex, whose product checks for infinities.
struct Complex {
  double re;
  double im;

  Complex Conjugate() const { return {re, -im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, double b) { return {a.re * b, a.im * b}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

// The tables for forward transforms of one length. Thread-safe.
class Fft {
 public:
  // If `real`, every signal's imaginary parts are zero, which halves the work for an even length.
  Fft(int64_t length, bool real);

  int64_t buffer_size() const { return length_ + 2 * points_; }

  // Replaces the signal at the start of `buffer` by its spectrum. Allocates nothing.
  void Transform(Complex* buffer) const;

 private:
  void TransformComplex(Complex* data, Complex* scratch) const;
  // Transforms `points_` numbers, in either of the two arrays, and returns which holds the result.
  Complex* RunPasses(Complex* data, Complex* spare) const;

  int64_t length_;
  // Of the complex transform: half the length if neighbouring real numbers are paired up.
  int64_t complex_length_;
  // The same again if it has only small factors. Otherwise that of Bluestein's convolution.
  int64_t points_;
  std::vector<int> radices_;
  std::vector<Complex> roots_;
  std::vector<Complex> pair_roots_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_spectrum_;
};

}  // namespace strop
