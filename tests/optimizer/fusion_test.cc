// Folding into weights, and epilogue and Pad fusion: structure, numbers and near misses.
#include "schema/ops/activation.h"
#include "schema/ops/window.h"
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using FoldBatchNorm = PassTest;

TEST_F(FoldBatchNorm, IntoAConvolutionWhichKeepsBothNames) {
  EXPECT_EQ(Optimized(BatchNorm(Conv(Input({1, 5, 6, 6}), 7))), "Conv");
  EXPECT_EQ(graph().nodes().front().name, "Conv0");
  EXPECT_THAT(graph().nodes().front().sources, ElementsAre("Conv0", "BatchNormalization1"));
}

TEST_F(FoldBatchNorm, IntoLargeWeightsWithoutABias) {
  EXPECT_EQ(Optimized(BatchNorm(Conv(Input({1, 12, 3, 3, 3}), 9, false))), "Conv");
}

TEST_F(FoldBatchNorm, IntoAGroupedTransposedConvolution) {
  Value* y = Op("ConvTranspose", {Input({1, 6, 4, 4}), Weights({6, 4, 2, 2})}, {{"group", 2}});
  EXPECT_EQ(Optimized(BatchNorm(y)), "ConvTranspose");
}

TEST_F(FoldBatchNorm, IntoGemmWithEveryOption) {
  Output(BatchNorm(Op("Gemm", {Input({3, 4}), Weights({5, 4}), Weights({5})}, {{"transB", 1}})));
  Value* scaled = Op("Gemm", {Input({3, 4}), Weights({4, 5}), Weights({1, 5})},
                     {{"alpha", 0.5F}, {"beta", -2.0F}});
  EXPECT_EQ(Optimized(BatchNorm(scaled)), "Gemm Gemm");
}

TEST_F(FoldBatchNorm, IntoEachOfTwoConvolutionsThatShareWeights) {
  Value* weights = Weights({4, 3, 1, 1});
  Output(BatchNorm(Op("Conv", {Input({1, 3, 2, 2}), weights})));
  EXPECT_EQ(Optimized(BatchNorm(Op("Conv", {Input({1, 3, 2, 2}), weights}))), "Conv Conv");
}

TEST_F(FoldBatchNorm, AScaleDoesNotCopyLargeSharedWeights) {
  const auto scaled = [&](Value* weights) {
    return Op("Mul", {Op("MatMul", {Input({2, 256}), weights}), Scalar(0.3)});
  };
  Value* shared = Weights({256, 256}, -0.1, 0.1);
  Output(scaled(shared));
  Output(scaled(shared));
  EXPECT_EQ(Optimized(scaled(Weights({256, 256}, -0.1, 0.1))), "MatMul Mul MatMul Mul MatMul");
  EXPECT_THAT(Declined("fold-scale-and-bias"), HasSubstr("share the weights"));
}

TEST_F(FoldBatchNorm, NotWhenTheRawResultHasAnotherReader) {
  Value* raw = Conv(Input({1, 3, 4, 4}), 3);
  EXPECT_EQ(Optimized(Op("Mul", {BatchNorm(raw), raw})), "Conv BatchNormalization Mul");
  EXPECT_THAT(Declined("fold-batch-norm"), HasSubstr("also read by node 'Mul2'"));
}

TEST_F(FoldBatchNorm, NotWhenTheRawResultIsAnOutput) {
  Value* raw = Conv(Input({1, 3, 4, 4}), 3);
  Output(raw);
  EXPECT_EQ(Optimized(BatchNorm(raw)), "Conv BatchNormalization");
  EXPECT_THAT(Declined("fold-batch-norm"), HasSubstr("also an output"));
}

TEST_F(FoldBatchNorm, NotAcrossAnActivation) {
  EXPECT_EQ(Optimized(BatchNorm(Op("Relu", {Conv(Input({1, 3, 4, 4}), 3)}))),
            "Conv BatchNormalization");
  EXPECT_THAT(Declined("fold-batch-norm"), HasSubstr("does not directly follow"));
}

TEST_F(FoldBatchNorm, NotAlongTheRowsOfAGemm) {
  EXPECT_EQ(Optimized(BatchNorm(Op("MatMul", {Input({2, 4, 4}), Weights({4, 4})}))),
            "MatMul BatchNormalization");
}

TEST_F(FoldBatchNorm, NotIntoWeightsThatAreAnInput) {
  EXPECT_EQ(Optimized(BatchNorm(Op("Conv", {Input({1, 2, 3}), Input({2, 2, 1})}))),
            "Conv BatchNormalization");
  EXPECT_THAT(Declined("fold-batch-norm"), HasSubstr("weights are not a constant"));
}

using FoldScaleAndBias = PassTest;

TEST_F(FoldScaleAndBias, TakesEveryFormOfChannelArithmetic) {
  Value* y = Op("Sub", {Conv(Input({1, 3, 4, 4}), 4), Weights({4, 1, 1})});
  y = Op("Div", {y, Weights({1, 4, 1, 1}, 1, 2)});
  y = Op("Sub", {Weights({4, 1, 1}), Op("Mul", {Scalar(3), y})});
  EXPECT_EQ(Optimized(Op("Add", {Weights({4, 1, 1}), y})), "Conv");
}

TEST_F(FoldScaleAndBias, TakesANegationButNotAfterAnActivation) {
  Output(Op("Neg", {Conv(Input({1, 2, 4}), 3)}));
  EXPECT_EQ(Optimized(Op("Neg", {Op("Relu", {Conv(Input({1, 2, 4}), 3)})})), "Conv Conv Neg");
}

TEST_F(FoldScaleAndBias, GivesAGemmItsBias) {
  EXPECT_EQ(Optimized(Op("Add", {Op("MatMul", {Input({2, 3, 4}), Weights({4, 5})}), Weights({5})})),
            "MatMul");
}

TEST_F(FoldScaleAndBias, NotAConstantAlongAnotherAxisOfTheSameSize) {
  EXPECT_EQ(Optimized(Op("Add", {Conv(Input({1, 3, 4, 4}), 4), Weights({4})})), "Conv Add");
}

TEST_F(FoldScaleAndBias, NotAConstantThatAddsAxes) {
  EXPECT_EQ(Optimized(Op("Add", {Conv(Input({1, 3, 4}), 4), Weights({1, 1, 1, 1})})), "Conv Add");
}

TEST_F(FoldScaleAndBias, NotADivisionByTheResultOrByZero) {
  Output(Op("Div", {Scalar(2), Conv(Input({1, 3, 4, 4}), 4)}));
  EXPECT_EQ(Optimized(Op("Div", {Conv(Input({1, 3, 4, 4}), 4), Scalar(0)})), "Conv Div Conv Div");
  EXPECT_THAT(Declined("fold-scale-and-bias"), HasSubstr("infinite"));
}

using FuseEpilogue = PassTest;

TEST_F(FuseEpilogue, TakesAResidualAndThenAnActivation) {
  Value* x = Input({1, 4, 5, 5});
  EXPECT_EQ(Optimized(Op("Relu", {Op("Add", {x, BatchNorm(Conv(x, 4))})})), "Conv");
  EXPECT_NE(graph().nodes().front().input(kResidualInput), nullptr);
}

TEST_F(FuseEpilogue, KeepsTheParametersOfActivations) {
  Value* x = Input({1, 2, 3, 3});
  Output(Op("Clip", {Conv(x, 2), Scalar(-0.1), Scalar(0.2)}));
  Output(Op("LeakyRelu", {Conv(x, 2)}, {{"alpha", 0.3F}}));
  EXPECT_EQ(Optimized(Op("HardSigmoid", {Conv(x, 2)}, {{"alpha", 0.7F}, {"beta", 0.1F}})),
            "Conv Conv Conv");
}

TEST_F(FuseEpilogue, TakesTheSideThatHasNoOtherReader) {
  Value* shared = Conv(Input({1, 4, 5, 5}), 4);
  EXPECT_EQ(Optimized(Op("Add", {shared, Conv(shared, 4)})), "Conv Conv");
}

TEST_F(FuseEpilogue, NotASumAfterAnActivation) {
  Value* x = Input({1, 4, 5, 5});
  EXPECT_EQ(Optimized(Op("Add", {Op("Relu", {Conv(x, 4)}), x})), "Conv Add");
}

TEST_F(FuseEpilogue, NotABroadcastSumOrASumWithItself) {
  Value* twice = Conv(Input({1, 4, 5, 5}), 4);
  Output(Op("Add", {twice, twice}));
  EXPECT_EQ(Optimized(Op("Add", {Conv(Input({1, 4, 5, 5}), 4), Input({1, 4, 1, 1})})),
            "Conv Add Conv Add");
  EXPECT_THAT(Declined("fuse-residual"), HasSubstr("differ in shape"));
}

TEST_F(FuseEpilogue, NotASecondActivationOrBoundsThatAreInputs) {
  Output(Op("Tanh", {Op("Relu", {Conv(Input({1, 2, 3}), 2)})}));
  EXPECT_EQ(Optimized(Op("Clip", {Conv(Input({1, 2, 3}), 2), Input({})})), "Conv Tanh Conv Clip");
}

TEST_F(FuseEpilogue, TakesSlopesAfterAResidualInEveryKindOfConvolution) {
  Value* x = Input({1, 4, 5, 5});
  const auto prelu = [&](Value* y) { return Op("PRelu", {y, Weights({4, 1, 1})}); };
  Output(prelu(Op("Add", {Conv(x, 4), x})));
  Output(prelu(Op("Conv", {x, Weights({4, 1, 3, 3})}, {{"group", 4}})));
  EXPECT_EQ(Optimized(prelu(Op("ConvTranspose", {x, Weights({4, 2, 2, 2})}, {{"group", 2}}))),
            "Conv Conv ConvTranspose");
}

TEST_F(FuseEpilogue, SlopesFollowATransposedConvolutionIntoItsShuffledForm) {
  Value* y =
      Op("ConvTranspose", {Input({1, 4, 3, 3}), Weights({4, 3, 2, 2})}, {{"strides", Dims{2, 2}}});
  EXPECT_EQ(Optimized(Op("PRelu", {y, Weights({3, 1, 1})})), "Conv DepthToSpace");
}

TEST_F(FuseEpilogue, SlopesFromAFileMustSuitTheLayer) {
  const auto run = [&](const Attributes& attrs) {
    return RunOp("Conv", {random().Uniform({1, 1, 2}), random().Uniform({2, 1, 1})}, attrs);
  };
  EXPECT_TRUE(FailsWith(run({{"activation_slopes", std::vector<float>{1}}}), "the list of slopes"));
  EXPECT_TRUE(
      FailsWith(run({{"activation_slopes", std::vector<float>{1, 2}}, {"activation", "Relu"}}),
                "another activation"));
}

TEST_F(FuseEpilogue, NothingAfterSlopes) {
  Value* x = Input({1, 4, 5, 5});
  const auto prelu = [&](Value* y) { return Op("PRelu", {y, Weights({4, 1, 1})}); };
  Output(Op("Add", {prelu(Conv(x, 4)), x}));
  Output(Op("Relu", {prelu(Conv(x, 4))}));
  EXPECT_EQ(Optimized(prelu(prelu(Conv(x, 4)))), "Conv Add Conv Relu Conv PRelu");
}

TEST_F(FuseEpilogue, NotSlopesAlongAnotherAxisOrThatAreInputs) {
  Value* x = Input({1, 4, 4, 4});
  Output(Op("PRelu", {Conv(x, 4), Weights({4})}));
  EXPECT_EQ(Optimized(Op("PRelu", {Conv(x, 4), Input({4, 1, 1})})), "Conv PRelu Conv PRelu");
}

class FusePadding : public PassTest {
 protected:
  Value* Padded(const Dims& pads, Value* fill = nullptr, const Attributes& attrs = {}) {
    return Op("Pad", {Input({1, 2, 4, 4}), Ints(pads), fill}, attrs);
  }
  const Dims spatial_ = {0, 0, 1, 2, 0, 0, 0, 1};
};

TEST_F(FusePadding, AddsToAConvolutionsOwn) {
  EXPECT_EQ(Optimized(Conv(Padded(spatial_), 3)), "Conv");
  EXPECT_EQ(graph().nodes().front().params.Get<WindowParams>().pads, (Dims{2, 3, 1, 2}));
}

TEST_F(FusePadding, MakesAnAveragePoolCountIt) {
  EXPECT_EQ(Optimized(Op("AveragePool", {Padded(spatial_)}, {{"kernel_shape", Dims{3, 3}}})),
            "AveragePool");
}

TEST_F(FusePadding, NotIntoPoolsWhoseOwnPaddingIsNotZeros) {
  Output(Op("MaxPool", {Padded(spatial_)}, {{"kernel_shape", Dims{3, 3}}}));
  const Attributes padded = {{"kernel_shape", Dims{3, 3}}, {"pads", Dims{1, 1, 1, 1}}};
  EXPECT_EQ(Optimized(Op("AveragePool", {Padded(spatial_)}, padded)),
            "Pad MaxPool Pad AveragePool");
}

TEST_F(FusePadding, NotOtherValuesModesOrAxes) {
  Output(Conv(Padded(spatial_, Scalar(1)), 2));
  Output(Conv(Padded(spatial_, nullptr, {{"mode", "reflect"}}), 2));
  Output(Conv(Padded({0, 0, -1, 0, 0, 0, 0, 0}), 2));
  EXPECT_EQ(Optimized(Conv(Padded({0, 1, 0, 0, 0, 0, 0, 0}), 2)),
            "Pad Conv Pad Conv Pad Conv Pad Conv");
}

}  // namespace
}  // namespace strop
