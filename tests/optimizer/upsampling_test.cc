// The passes that make upsampling layers cheaper.
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

class ConvolveBeforeResize : public PassTest {
 protected:
  Value* Doubled(Value* x, const char* mode = "linear") {
    return Op("Resize", {x, nullptr, Fixed(FloatList({1, 1, 2, 2}))}, {{"mode", mode}});
  }
  Value* Mixed(Value* x, int64_t from, int64_t to) {
    return Op("Conv", {x, Weights({to, from, 1, 1}), Weights({to})});
  }
};

TEST_F(ConvolveBeforeResize, MovesAPointwiseLayerAtAnySize) {
  EXPECT_EQ(Optimized(Op("Relu", {Mixed(Doubled(DynamicInput({1, 32, -5, -6})), 32, 16)})),
            "Conv Resize Relu");
}

TEST_F(ConvolveBeforeResize, LeavesTheChannelsOutOfGivenSizes) {
  Value* large = Op("Resize", {Input({2, 32, 3, 3}), nullptr, nullptr, Ints({2, 32, 7, 8})},
                    {{"mode", "cubic"}});
  EXPECT_EQ(Optimized(Mixed(large, 32, 5)), "Conv Resize");
}

TEST_F(ConvolveBeforeResize, TakesAnEnlargedPartOutOfAConcat) {
  Value* joined =
      Op("Concat",
         {Input({1, 3, 8, 8}), Doubled(Input({1, 32, 4, 4}), "nearest"), Input({1, 5, 8, 8})},
         {{"axis", 1}});
  EXPECT_EQ(Optimized(Op("Relu", {Mixed(joined, 40, 16)})), "Conv Resize Concat Conv");
}

TEST_F(ConvolveBeforeResize, NeedsNoConcatForOneOtherPart) {
  Value* joined = Op("Concat", {Doubled(Input({1, 32, 4, 4})), Input({1, 8, 8, 8})}, {{"axis", 1}});
  EXPECT_EQ(Optimized(Mixed(joined, 40, 16)), "Conv Resize Conv");
}

TEST_F(ConvolveBeforeResize, LeavesWhatWouldCostMore) {
  EXPECT_EQ(Optimized(Mixed(Doubled(Input({1, 3, 4, 4})), 3, 64)), "Resize Conv");
}

TEST_F(ConvolveBeforeResize, LeavesAResizeThatOthersRead) {
  Value* large = Doubled(Input({1, 32, 4, 4}));
  Output(large);
  EXPECT_EQ(Optimized(Mixed(large, 32, 16)), "Resize Conv");
}

TEST_F(ConvolveBeforeResize, LeavesExactSums) {
  Value* ones = Fixed(Floats({1, 4, 1, 1}, {1, 1, 1, 1}));
  EXPECT_EQ(Optimized(Op("Conv", {Doubled(Input({1, 4, 4, 4})), ones})), "Resize Conv");
  EXPECT_THAT(Declined("convolve-before-resize"), testing::HasSubstr("exact"));
}

using ShuffleDeconvolution = PassTest;

TEST_F(ShuffleDeconvolution, FillsVectorsWithAWholeWindow) {
  Value* large =
      Op("ConvTranspose", {DynamicInput({2, 5, -3, -4}), Weights({5, 2, 3, 3}), Weights({2})},
         {{"strides", Dims{3, 3}}});
  EXPECT_EQ(Optimized(Op("Sigmoid", {large})), "Conv DepthToSpace");
}

TEST_F(ShuffleDeconvolution, LeavesOverlappingCroppedAndWideLayers) {
  Value* x = Input({1, 5, 3, 4});
  const Dims strides = {2, 2};
  Output(Op("ConvTranspose", {x, Weights({5, 2, 3, 3})}, {{"strides", strides}}));
  Output(Op("ConvTranspose", {x, Weights({5, 2, 2, 2})},
            {{"strides", strides}, {"pads", Dims{0, 1, 0, 0}}}));
  EXPECT_EQ(Optimized(Op("ConvTranspose", {x, Weights({5, 16, 2, 2})}, {{"strides", strides}})),
            "ConvTranspose ConvTranspose ConvTranspose");
}

}  // namespace
}  // namespace strop
