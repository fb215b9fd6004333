#include <complex>
#include <numbers>

#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

Tensor Length(double value) { return Tensor::Scalar(DataType::kI64, value); }

// By the definition, for a signal of shape [n, 1 or 2].
Tensor SlowTransform(const Tensor& signal) {
  const int64_t n = signal.dims()[0];
  const int64_t parts = signal.dims()[1];
  const std::vector<double> x = signal.ToDoubles();
  std::vector<double> spectrum;
  for (int64_t k = 0; k < n; ++k) {
    std::complex<double> sum;
    for (int64_t j = 0; j < n; ++j) {
      const double turns = static_cast<double>(j * k % n) / static_cast<double>(n);
      sum += std::complex(x[j * parts], parts == 2 ? x[j * parts + 1] : 0) *
             std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    spectrum.insert(spectrum.end(), {sum.real(), sum.imag()});
  }
  return TensorOf(signal.type(), {n, 2}, spectrum);
}

TEST(Fourier, MatchesTheDefinitionAtEveryKindOfLength) {
  Random random(1);
  Dims lengths = {97, 121, 210, 254, 400, 512};
  for (int64_t n = 1; n <= 50; ++n) lengths.push_back(n);
  for (const int64_t n : lengths) {
    for (const int64_t parts : {1, 2}) {
      const Tensor x = random.Uniform({n, parts}, -1, 1, DataType::kF64);
      const Tensor spectrum = Must(RunOp("DFT", {x}));
      ASSERT_TRUE(Near(spectrum, SlowTransform(x), 1e-12)) << n;
      const Tensor kept = parts == 2 ? spectrum : Must(RunOp("DFT", {x}, {{"onesided", 1}}));
      ASSERT_TRUE(Near(Must(RunOp("DFT", {kept, Length(static_cast<double>(n))},
                                  {{"inverse", 1}, {"onesided", parts == 1}})),
                       x, 1e-12))
          << n;
    }
  }
}

// In quadratic time this length would take minutes. An impulse at 1 has the roots of unity as its
// spectrum.
TEST(Fourier, TransformsALargePrimeLengthAccurately) {
  constexpr int64_t kPrime = 262139;
  std::vector<double> expected;
  for (int64_t k = 0; k < kPrime; ++k) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / kPrime;
    expected.insert(expected.end(), {std::cos(angle), std::sin(angle)});
  }
  const Tensor impulse = TensorOf(DataType::kF64, {2, 1}, {0, 1});
  EXPECT_TRUE(Near(Must(RunOp("DFT", {impulse, Length(kPrime)})),
                   TensorOf(DataType::kF64, {kPrime, 2}, expected), 1e-12));
}

TEST(Fourier, PadsCutsAndFollowsTheAxis) {
  const Tensor x = Counting({2, 2, 1});
  EXPECT_TRUE(Gives(RunOp("DFT", {x, std::nullopt, Length(0)}),
                    Floats({2, 2, 2}, {4, 0, 6, 0, -2, 0, -2, 0})));
  EXPECT_TRUE(Gives(RunOp("DFT", {x, Length(4)}, {{"onesided", 1}}),
                    Floats({2, 3, 2}, {3, 0, 1, -2, -1, 0, 7, 0, 3, -4, -1, 0})));
  EXPECT_TRUE(Gives(RunOp("DFT", {x, Length(1)}), Floats({2, 1, 2}, {1, 0, 3, 0})));
}

TEST(Fourier, ShortTimeTransformSlidesAWindow) {
  const Tensor expected = Floats({1, 2, 2, 2}, {21, 0, -19, 0, 43, 0, -37, 0});
  EXPECT_TRUE(Gives(RunOp("STFT", {Counting({1, 5, 1}), Length(2), FloatList({1, 10})}), expected));
  EXPECT_TRUE(Gives(RunOp("STFT", {Counting({1, 5}), Length(2), FloatList({1, 10})}), expected));
  EXPECT_TRUE(Gives(
      RunOp("STFT", {Counting({2, 2, 2}), Length(1), std::nullopt, Length(2)}, {{"onesided", 0}}),
      Floats({2, 1, 2, 2}, {4, 6, -2, -2, 12, 14, -2, -2})));
}

TEST(Fourier, RefusesImpossibleTransforms) {
  const Tensor x = Counting({1, 4, 1});
  EXPECT_TRUE(FailsWith(RunOp("DFT", {Counting({4, 3})}), "real or complex"));
  EXPECT_TRUE(FailsWith(RunOp("DFT", {x, Length(0)}), "length is 0"));
  EXPECT_TRUE(FailsWith(RunOp("DFT", {x, std::nullopt, Length(-1)}), "last axis"));
  EXPECT_TRUE(FailsWith(RunOp("STFT", {x, Length(0)}), "frame_step is 0"));
  EXPECT_TRUE(FailsWith(RunOp("STFT", {x, Length(1), Counting({5})}), "has 4 samples"));
  EXPECT_TRUE(FailsWith(RunOp("STFT", {x, Length(1), Counting({2}), Length(3)}), "the window"));
}

}  // namespace
}  // namespace strop
