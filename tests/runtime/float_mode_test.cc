#include "kernels/core/float_mode.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class FloatModes : public testing::TestWithParam<Backend>, public TestGraph {
 protected:
  // Relative to each expected number, however small, give or take the least subnormal ones.
  void ExpectIeeeResults() {
    Executor executor(Compile(graph(), {.backend = GetParam()}), 2);
    const std::vector<Tensor> expected = Must(Interpret(graph(), samples()));
    // As in an app that links a library built with fast math.
    const std::vector<Tensor> actual = [&] {
      const FloatModeScope mode(FlushingFloatMode());
      return Must(Execute(executor, samples()));
    }();
    for (size_t output = 0; output < expected.size(); ++output) {
      const std::vector<double> wanted = expected[output].ToDoubles();
      const std::vector<double> found = actual[output].ToDoubles();
      for (size_t i = 0; i < wanted.size(); ++i) {
        ASSERT_TRUE(std::isfinite(wanted[i]));
        ASSERT_NEAR(found[i], wanted[i], 1e-4 * std::abs(wanted[i]) + 0x1p-147)
            << graph().outputs()[output].value->name << ", element " << i;
      }
    }
  }

  Value* Repeating(const Dims& dims, const std::vector<float>& numbers) {
    std::vector<float> values(ElementCount(dims));
    for (size_t i = 0; i < values.size(); ++i) values[i] = numbers[i % numbers.size()];
    return InputWith(Floats(dims, values));
  }
};

TEST_P(FloatModes, ASubnormalEpsilonDoesItsWork) {
  Value* zeros = Repeating({1, 16, 64, 64}, {0});
  Output(Op("Log", {Op("Add", {zeros, Scalar(1e-38)})}));
  Output(Op("Log", {Op("Clip", {zeros, Scalar(1e-45)})}));
  Output(Op("Div", {zeros, Op("Add", {Op("ReduceSum", {zeros, Ints({1})}), Scalar(1e-40)})}));
  // Also where it has become part of a convolution.
  Value* epsilons = Fixed(Floats({4}, std::vector(4, 1e-40F)));
  Output(Op("Log", {Op("Conv", {zeros, Weights({4, 16, 1, 1}), epsilons})}));
  Output(Op("Conv", {zeros, Weights({4, 16, 1, 1}), epsilons}));
  ExpectIeeeResults();
}

TEST_P(FloatModes, OperatorsTakeAndGiveSubnormalNumbers) {
  if (kVectorsAlwaysFlush) GTEST_SKIP() << "only constants are looked after on this CPU";
  Value* tiny = Repeating({2, 16, 8, 40}, {1e-40F, 3e-39F, 7e-42F, 1e-38F, 2e-44F});
  for (const char* op : {"Abs", "Neg", "Relu", "Sqrt", "Log", "Sign", "Ceil", "Tanh", "Sin",
                         "Softsign", "ReduceMax", "ReduceSum"}) {
    Output(Op(op, {tiny}));
  }
  for (const char* op : {"Add", "Div", "Max", "Min"}) Output(Op(op, {tiny, Op("Abs", {tiny})}));
  Output(Op("Mul", {tiny, Scalar(1e30)}));
  Output(Op("Pow", {tiny, Scalar(0.25)}));
  Output(Op("Greater", {tiny, Scalar(0)}));
  for (const char* op : {"MaxPool", "AveragePool"}) {
    Output(Op(op, {tiny}, {{"kernel_shape", Dims{2, 2}}}));
  }
  Value* scores = Repeating({4, 50}, {0, -86, -88, -91, -97, -101, -110, -1e4F, -87.2F, -87.5F});
  for (const char* op : {"Exp", "Sigmoid", "Softplus", "Softmax"}) Output(Op(op, {scores}));
  Output(Op("Softmax", {Op("Transpose", {scores})}, {{"axis", 0}}));
  ExpectIeeeResults();
}

TEST_P(FloatModes, AConvolutionFlushesOnEveryThreadAndTheCallersModeStays) {
  const Dims dims = {1, 32, 64, 64};
  Output(Op("Conv",
            {Input(dims), graph().AddConstant(Floats({32, 32, 1, 1}, std::vector(1024, 1e-21F)))}));
  Executor executor(Compile(graph(), {.backend = GetParam()}), 2);
  const Tensor tiny = Floats(dims, std::vector(ElementCount(dims), 1e-21F));

  std::fesetround(FE_UPWARD);
  const std::vector<Tensor> outputs = Must(Execute(executor, {tiny}));
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);

  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(std::ranges::max(outputs[0].ToDoubles()), 0);
  const volatile float small = 1e-21F;
  EXPECT_GT(small * small, 0);
}

INSTANTIATE_TEST_SUITE_P(Backends, FloatModes,
                         testing::Values(Backend::kEigen, Backend::kOneDnn, Backend::kSimd));

}  // namespace
}  // namespace strop
