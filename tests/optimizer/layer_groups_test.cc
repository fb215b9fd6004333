// The passes that rewrite whole layers: structure, numbers and near misses.
#include <algorithm>
#include <cmath>
#include <limits>

#include "schema/ops/activation.h"
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;

class SqueezeAndExcite : public PassTest {
 protected:
  Value* Mean(Value* x, const Dims& axes = {2, 3}, int64_t keepdims = 1) {
    return Op("ReduceMean", {x, Ints(axes)}, {{"keepdims", keepdims}});
  }
  Value* Layers(Value* mean, int64_t channels, int64_t hidden, int64_t outputs) {
    Value* y =
        Op("Relu", {Op("Conv", {mean, Weights({hidden, channels, 1, 1}), Weights({hidden})})});
    return Op("HardSigmoid", {Op("Conv", {y, Weights({outputs, hidden, 1, 1})})});
  }
};

TEST_F(SqueezeAndExcite, OfConvolutions) {
  Value* x = DynamicInput({-2, 6, -5, -4});
  EXPECT_EQ(Optimized(Op("Mul", {x, Layers(Mean(x), 6, 3, 6)})), "SqueezeExcite Mul");
}

TEST_F(SqueezeAndExcite, AfterAPoolOverTheWholePicture) {
  Value* x = Input({1, 6, 5, 4});
  Value* mean = Op("AveragePool", {x}, {{"kernel_shape", Dims{5, 4}}, {"strides", Dims{5, 4}}});
  EXPECT_EQ(Optimized(Op("Mul", {Layers(mean, 6, 3, 6), x})), "SqueezeExcite Mul");
}

TEST_F(SqueezeAndExcite, OfMatrixProducts) {
  Value* x = Input({2, 6, 5, 4});
  Value* y = Op("Gemm", {Op("Flatten", {Mean(x)}), Weights({3, 6}), Weights({3})}, {{"transB", 1}});
  y = Op("Sigmoid", {Op("MatMul", {Op("Relu", {y}), Weights({3, 6})})});
  EXPECT_EQ(Optimized(Op("Mul", {x, Op("Reshape", {y, Ints({2, 6, 1, 1})})})),
            "SqueezeExcite Reshape Reshape Mul");
}

TEST_F(SqueezeAndExcite, NotAClassifierOrLargeLayers) {
  Output(Layers(Mean(Input({1, 6, 2, 2})), 6, 3, 5));
  EXPECT_EQ(Optimized(Layers(Mean(Input({1, 256, 2, 2})), 256, 128, 256)),
            "ReduceMean Conv Conv ReduceMean Conv Conv");
}

TEST_F(SqueezeAndExcite, NotAMeanOverOtherAxesOrWithAnotherReader) {
  Output(Layers(Mean(Input({2, 6, 3, 3}), {0, 2, 3}), 6, 3, 6));
  Value* mean = Mean(Input({1, 6, 3, 3}));
  EXPECT_EQ(Optimized(Op("Mul", {Layers(mean, 6, 3, 6), mean})),
            "ReduceMean Conv Conv ReduceMean Conv Conv Mul");
  EXPECT_THAT(Declined("fuse-squeeze-excite"), HasSubstr("also read"));
}

TEST_F(SqueezeAndExcite, APoolWithPaddingOrSeveralWindowsIsNoMean) {
  Value* x = Input({1, 2, 3, 3});
  Output(Op("AveragePool", {x}, {{"kernel_shape", Dims{3, 3}}, {"auto_pad", "SAME_UPPER"}}));
  EXPECT_EQ(
      Optimized(
          Op("AveragePool", {x},
             {{"kernel_shape", Dims{3, 3}}, {"strides", Dims{3, 3}}, {"pads", Dims{1, 1, 0, 0}}})),
      "AveragePool AveragePool");
}

class DeadChannels : public PassTest {
 protected:
  static constexpr int64_t kWidth = 64;

  // Zero in three of four slices along the axis.
  Value* Pruned(const Dims& dims, int axis) {
    Tensor weights = random().Uniform(dims, -0.5, 0.5);
    const int64_t inner = ElementCount(DimSpan(dims).subspan(axis + 1));
    for (int64_t i = 0; i < weights.count(); ++i) {
      if (i / inner % dims[axis] % 4 != 0) weights.mutable_data<float>()[i] = 0;
    }
    return Fixed(weights);
  }
  Value* Expand(Value* x) {
    Value* y = Op("Conv", {x, Pruned({kWidth, 5, 1, 1}, 0), Weights({kWidth}, 0.1, 1)});
    return Op("Clip", {y, Scalar(0), Scalar(6)});
  }
  Value* Depthwise(Value* x, Value* filters) {
    return Op("Conv", {x, filters, Weights({kWidth})},
              {{"group", kWidth}, {"pads", Dims{1, 1, 1, 1}}});
  }
  // It still reads most of the dead channels.
  Value* Project(Value* x, int64_t side = 1) {
    Tensor weights = random().Uniform({5, kWidth, side, side}, -0.5, 0.5);
    weights.mutable_data<float>()[side * side] = 0;
    return Op("Conv", {x, Fixed(weights)}, {{"pads", Dims(4, side / 2)}});
  }
  int64_t Width() { return graph().nodes().back().input(kWeightsInput)->constant.dims()[1]; }
};

TEST_F(DeadChannels, GoIntoTheBiasOfTheLayerThatReadsThem) {
  Value* x = Input({1, 5, 4, 4});
  Value* y = Project(Depthwise(Expand(x), Pruned({kWidth, 1, 3, 3}, 0)));
  EXPECT_EQ(Optimized(Op("Add", {y, x})), "Conv Conv Conv");
  EXPECT_EQ(Width(), 32);
  EXPECT_EQ(graph().nodes().front().name, "Conv0");
}

TEST_F(DeadChannels, StillSpreadAnInfinityThatTheLiveOnesClip) {
  Tensor input = random().Uniform({1, 5, 4, 4});
  input.mutable_data<float>()[0] = std::numeric_limits<float>::infinity();
  Optimized(Project(Expand(InputWith(input))));
  EXPECT_EQ(Width(), 32);
  const std::vector<double> result = Must(Interpret(graph(), samples())).front().ToDoubles();
  EXPECT_EQ(std::ranges::count_if(result, [](double y) { return std::isnan(y); }), 5);
}

TEST_F(DeadChannels, StayIfADepthwiseLayersPaddingMakesThemVary) {
  Optimized(Project(Depthwise(Expand(Input({1, 5, 4, 4})), Weights({kWidth, 1, 3, 3}))));
  EXPECT_EQ(Width(), kWidth);
}

TEST_F(DeadChannels, StayIfTheirReaderPads) {
  Optimized(Project(Expand(Input({1, 5, 4, 4})), 3));
  EXPECT_EQ(Width(), kWidth);
}

TEST_F(DeadChannels, StayIfTheyHaveAnotherReader) {
  Value* wide = Expand(Input({1, 5, 4, 4}));
  Output(wide);
  Optimized(Project(wide));
  EXPECT_EQ(Width(), kWidth);
  EXPECT_THAT(Declined("drop-dead-channels"), HasSubstr("also an output"));
}

}  // namespace
}  // namespace strop
