// Which convolutions are kept from Winograd's form by what becomes of their results.
#include <algorithm>

#include "absl/strings/match.h"

#include "kernels/registry.h"
#include "schema/ops/math/chain.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class DirectSums : public testing::Test, public TestGraph {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kSimd)) GTEST_SKIP() << "needs microkernels";
  }

  // Ones, with a hole in each channel that is no multiple of any tile.
  Value* Mask() {
    std::vector<float> values(ElementCount(Picture()), 1);
    for (size_t i = 0; i < values.size(); ++i) {
      if (i % 32 >= 5 && i % 32 < 22 && i / 32 % 32 >= 7 && i / 32 % 32 < 25) values[i] = 0;
    }
    return InputWith(Floats(Picture(), values));
  }

  // Positive weights that are not simple fractions.
  static Value* Blur(TestGraph& graph, Value* x) {
    return graph.Op("Conv", {x, graph.Weights({64, 64, 3, 3}, 0.001, 0.003)},
                    {{"pads", Dims(4, 1)}});
  }
  Value* Blur(Value* x) { return Blur(*this, x); }

  // For each convolution in turn, W if it runs in Winograd's form and D if directly.
  std::string Forms(Value* output, bool compares_results = true) {
    Output(output);
    Executor executor(Compile(graph()), 1);
    const std::vector<Tensor> outputs = Must(Execute(executor, samples()));
    if (compares_results) {
      Executor reference(Compile(graph(), {.backend = Backend::kReference}), 1);
      EXPECT_TRUE(AllNear(outputs, Must(Execute(reference, samples())), 1e-4));
    }
    std::string forms;
    for (const StepInfo& step : Must(executor.DescribePlan()).steps) {
      if (step.op == "Conv") forms += absl::StrContains(step.kernel, "winograd") ? 'W' : 'D';
    }
    return forms;
  }

  static Dims Picture() { return {1, 64, 32, 32}; }
};

TEST_F(DirectSums, AnOrdinaryLayerKeepsWinograd) {
  EXPECT_EQ(Forms(Op("Div", {Op("Relu", {Blur(Mask())}), Scalar(3)})), "W");
}

TEST_F(DirectSums, HolesEqualZero) {
  EXPECT_EQ(Forms(Op("Equal", {Blur(Op("Abs", {Blur(Mask())})), Scalar(0)})), "DD");
}

TEST_F(DirectSums, HolesAreNotAboveZero) {
  EXPECT_EQ(Forms(Op("Greater", {Transpose(Blur(Mask()), {0, 2, 3, 1}), Scalar(0)})), "D");
}

TEST_F(DirectSums, HolesAreCastToFalse) {
  EXPECT_EQ(Forms(Op("Cast", {Blur(Mask())}, {{"to", static_cast<int64_t>(DataType::kBool)}})),
            "D");
}

TEST_F(DirectSums, HolesStayZeroThroughALayerNorm) {
  EXPECT_EQ(Forms(Op("RMSNormalization", {Blur(Mask()), Weights({32})}, {{"epsilon", 1e-12F}})),
            "D");
}

TEST_F(DirectSums, HolesTieForTheLargestChannel) {
  Value* scores = Op("Mul", {Blur(Mask()), Op("Relu", {Input({1, 64, 1, 1})})});
  EXPECT_EQ(Forms(Op("ArgMax", {scores}, {{"axis", 1}})), "D");
}

TEST_F(DirectSums, ABiasWithAZeroShieldsNothing) {
  Tensor bias = random().Uniform({64});
  bias.mutable_data<float>()[63] = 0;
  Value* x = Op("Conv", {Blur(Mask()), Weights({64, 64, 3, 3}, 0.001, 0.003), Fixed(bias)});
  EXPECT_EQ(Forms(Op("Greater", {x, Scalar(0)}), /*compares_results=*/false), "DD");
}

TEST_F(DirectSums, OnlyTheDivisorOfAChainIsStrict) {
  Value* mask = Mask();
  using enum ChainStep::Op;
  const Chain chain{{{kAdd, 1, 2}, {kDiv, 0, 3}}};
  Value* dividend = Conv(Input(Picture()), 64);
  Value* quotient = Op("ElementwiseChain", {dividend, Blur(mask), Scalar(1)}, AttributesOf(chain));
  EXPECT_EQ(Forms(quotient), "WD");
}

TEST_F(DirectSums, ALearnedBiasShieldsTheLayersBeforeIt) {
  Value* features = Conv(Conv(Input(Picture()), 64), 64);
  EXPECT_EQ(Forms(Op("LpNormalization", {features}, {{"axis", 1}})), "WD");
}

TEST_F(DirectSums, ASearchForPeaksNeedsTiesFromEveryLayer) {
  Value* heat = Conv(Conv(Mask(), 64), 64);
  Value* peaks = Op("MaxPool", {heat}, {{"kernel_shape", Dims{3, 3}}, {"pads", Dims(4, 1)}});
  EXPECT_EQ(Forms(Op("Equal", {heat, peaks}), /*compares_results=*/false), "DD");
}

TEST_F(DirectSums, DemandsCrossIntoAndOutOfBranches) {
  Attributes branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    TestGraph branch;
    branch.Output(Blur(branch, branch.Input(Picture())));
    branches.Set(name, std::make_shared<const Graph>(std::move(branch.graph())));
  }
  Value* condition = InputWith(Tensor::Scalar(DataType::kBool, 1));
  EXPECT_EQ(Forms(Op("Sign", {Op("If", {condition, Blur(Mask())}, branches)})), "DD");
}

TEST_F(DirectSums, ALoopComparesWhatItsLastTurnMade) {
  TestGraph body;
  body.InputWith(Int64s({}, {0}));
  body.Output(body.InputWith(Tensor::Scalar(DataType::kBool, 1)));
  body.Output(Blur(body, body.Op("Sign", {body.Input(Picture())})));
  Value* loop =
      Op("Loop", {Fixed(Int64s({}, {2})), nullptr, Mask()},
         {{"body", std::make_shared<const Graph>(std::move(body.graph()))}, {"carried", 1}});
  EXPECT_EQ(Forms(loop), "D");
}

}  // namespace
}  // namespace strop
