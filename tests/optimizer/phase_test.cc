// The phase of an STFT's first bin.
#include <numbers>

#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

class ExportedPhase : public PassTest {
 protected:
  // PyTorch's atan2, of parts that lie along the last axis.
  Value* PhaseOf(Value* numbers) {
    const auto part = [&](int64_t index) {
      return Op("Gather", {numbers, Ints({index})}, {{"axis", int64_t{-1}}});
    };
    Value* x = part(0);
    Value* y = part(1);
    Value* angle = Op("Atan", {Op("Div", {y, x})});
    Value* turned =
        Op("Where", {Op("Greater", {y, Scalar(0)}), Op("Add", {angle, Scalar(std::numbers::pi)}),
                     Op("Sub", {angle, Scalar(std::numbers::pi)})});
    return Op("Where", {Op("Less", {x, Scalar(0)}), turned, angle});
  }

  // Of one frame of negative samples.
  Value* Spectrum(int64_t length) {
    Value* signal = InputWith(random().Uniform({1, length}, -2, -1));
    return Transpose(Op("STFT", {signal, Ints({1}), Weights({length}, 0.5, 1)}), {0, 2, 1, 3});
  }

  std::vector<double> AfterOptimizing(Value* phases) {
    Output(phases);
    report_ = Must(Optimize(graph()));
    return Must(Interpret(graph(), samples())).front().ToDoubles();
  }
};

TEST_F(ExportedPhase, IsPiForANegativeMean) {
  EXPECT_NEAR(AfterOptimizing(PhaseOf(Spectrum(20)))[0], std::numbers::pi, 1e-6);
}

TEST_F(ExportedPhase, FollowsTheGraphForTheOtherBins) {
  // The last bin is negative and real.
  Value* signal = InputWith(Floats({1, 6}, {1, 3, 1, 3, 1, 3}));
  Value* spectrum = Op("STFT", {signal, Ints({1}), Weights({6}, 0.9, 1)});
  EXPECT_NEAR(AfterOptimizing(PhaseOf(spectrum))[3], -std::numbers::pi, 1e-6);
}

TEST_F(ExportedPhase, FollowsTheGraphForAPowerOfTwo) {
  EXPECT_NEAR(AfterOptimizing(PhaseOf(Spectrum(16)))[0], -std::numbers::pi, 1e-6);
  EXPECT_THAT(Declined("recognize-phase"), testing::HasSubstr("power of two"));
}

TEST_F(ExportedPhase, FollowsTheGraphForOtherNumbers) {
  EXPECT_NEAR(AfterOptimizing(PhaseOf(InputWith(FloatList({-1, 0}))))[0], -std::numbers::pi, 1e-6);
}

}  // namespace
}  // namespace strop
