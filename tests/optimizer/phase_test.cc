// The phase of an STFT's negative real bins.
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

  double FirstAfterOptimizing(Value* phases) {
    Output(phases);
    report_ = Must(Optimize(graph()));
    return Must(Interpret(graph(), samples())).front().ToDoubles().front();
  }
};

TEST_F(ExportedPhase, IsPiForANegativeMean) {
  EXPECT_NEAR(FirstAfterOptimizing(PhaseOf(Spectrum(20))), std::numbers::pi, 1e-6);
}

TEST_F(ExportedPhase, FollowsTheGraphForAPowerOfTwo) {
  EXPECT_NEAR(FirstAfterOptimizing(PhaseOf(Spectrum(16))), -std::numbers::pi, 1e-6);
  EXPECT_THAT(Declined("recognize-phase"), testing::HasSubstr("power of two"));
}

TEST_F(ExportedPhase, FollowsTheGraphForOtherNumbers) {
  EXPECT_NEAR(FirstAfterOptimizing(PhaseOf(InputWith(FloatList({-1, 0})))), -std::numbers::pi,
              1e-6);
}

}  // namespace
}  // namespace strop
