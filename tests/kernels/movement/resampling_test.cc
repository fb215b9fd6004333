// Resize, GridSample and RoiAlign. On a ramp, linear interpolation shows the coordinate itself.
#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

absl::StatusOr<Tensor> ResizeTo(const Tensor& x, DimSpan sizes, const Attributes& attrs = {}) {
  return RunOp("Resize", {x, std::nullopt, std::nullopt, IntList(sizes)}, attrs);
}

absl::StatusOr<Tensor> ResizeBy(const Tensor& x, const std::vector<float>& scales,
                                const Attributes& attrs = {}) {
  return RunOp("Resize", {x, std::nullopt, FloatList(scales)}, attrs);
}

Attributes Linear(const char* transformation) {
  return {{"mode", "linear"}, {"coordinate_transformation_mode", transformation}};
}

TEST(Resize, MapsCoordinatesByEachRule) {
  const Tensor x = Counting({2});
  EXPECT_TRUE(Gives(ResizeTo(x, {4}, Linear("half_pixel")), FloatList({1, 1.25, 1.75, 2})));
  EXPECT_TRUE(Gives(ResizeTo(x, {4}, Linear("asymmetric")), FloatList({1, 1.5, 2, 2})));
  EXPECT_TRUE(Gives(ResizeTo(x, {3}, Linear("align_corners")), FloatList({1, 1.5, 2})));
  EXPECT_TRUE(
      Gives(ResizeTo(x, {4}, Linear("tf_half_pixel_for_nn")), FloatList({1.25, 1.75, 2, 2})));
  EXPECT_TRUE(Gives(ResizeTo(x, {1}, Linear("half_pixel")), FloatList({1.5})));
  EXPECT_TRUE(Gives(ResizeTo(x, {1}, Linear("pytorch_half_pixel")), FloatList({1})));
  EXPECT_TRUE(Gives(ResizeTo(x, {1}, Linear("align_corners")), FloatList({1})));
}

TEST(Resize, KeepsAGivenScaleWhenTheSizeIsRounded) {
  const Tensor x = Counting({5});
  EXPECT_TRUE(Gives(ResizeBy(x, {0.5}, Linear("half_pixel")), FloatList({1.5, 3.5})));
  EXPECT_TRUE(Gives(ResizeBy(x, {0.5}, Linear("half_pixel_symmetric")), FloatList({2, 4})));
  EXPECT_TRUE(Gives(ResizeBy(x, {0.5}, Linear("align_corners")), FloatList({1, 5})));
  EXPECT_EQ(Must(ResizeBy(Counting({10}), {0.7F})).count(), 7);
}

TEST(Resize, RoundsToTheNearestByEachRule) {
  const auto nearest = [](const char* rounding) {
    return ResizeTo(
        Counting({2}), {5},
        {{"nearest_mode", rounding}, {"coordinate_transformation_mode", "align_corners"}});
  };
  EXPECT_TRUE(Gives(nearest("round_prefer_floor"), FloatList({1, 1, 1, 2, 2})));
  EXPECT_TRUE(Gives(nearest("round_prefer_ceil"), FloatList({1, 1, 2, 2, 2})));
  EXPECT_TRUE(Gives(nearest("floor"), FloatList({1, 1, 1, 1, 2})));
  EXPECT_TRUE(Gives(nearest("ceil"), FloatList({1, 2, 2, 2, 2})));
  EXPECT_TRUE(Gives(ResizeTo(IntList({kLargestInt - 1}), {2}),
                    IntList({kLargestInt - 1, kLargestInt - 1})));
}

// Halfway between two pixels the cubic's weights are -3/32, 19/32, 19/32 and -3/32.
TEST(Resize, InterpolatesCubically) {
  Attributes cubic = {{"mode", "cubic"}, {"coordinate_transformation_mode", "align_corners"}};
  const Tensor x = FloatList({0, 0, 32});
  EXPECT_TRUE(Gives(ResizeTo(x, {5}, cubic), FloatList({0, -3, 0, 16, 32})));
  EXPECT_TRUE(Gives(ResizeTo(TensorOf(DataType::kU8, {3}, {0, 0, 32}), {5}, cubic),
                    TensorOf(DataType::kU8, {5}, {0, 0, 0, 16, 32})));
  cubic.Set("exclude_outside", 1);
  EXPECT_TRUE(
      Gives(ResizeTo(x, {5}, cubic), FloatList({0, -3 * 32 / 35.0F, 0, 19 * 32 / 35.0F, 32})));
}

// Halving widens the triangle to the weights 1/8, 3/8, 3/8 and 1/8.
TEST(Resize, Antialiases) {
  EXPECT_TRUE(Gives(ResizeTo(FloatList({0, 0, 8, 0}), {2}, {{"mode", "linear"}, {"antialias", 1}}),
                    FloatList({1, 3})));
}

TEST(Resize, AntialiasesSeveralAxesAsItDoesEachInTurn) {
  const Attributes attrs = {{"mode", "cubic"}, {"antialias", 1}};
  const Tensor x = Random(1).Uniform({2, 30, 4, 19, 3});
  Tensor each = x;
  for (const Dims& sizes : {Dims{2, 30, 4, 5, 3}, {2, 30, 9, 5, 3}, {2, 7, 9, 5, 3}}) {
    each = Must(ResizeTo(each, sizes, attrs));
  }
  EXPECT_TRUE(Gives(ResizeTo(x, each.dims(), attrs), each));
}

// In one pass this would be 3e11 products.
TEST(Resize, ShrinksOneAxisBeforeItGrowsAnother) {
  constexpr int64_t kLong = 100000;
  const Tensor ones = TensorOf(DataType::kF32, {kLong, 2}, std::vector(2 * kLong, 1.0));
  EXPECT_TRUE(Gives(ResizeTo(ones, {2, kLong}, {{"mode", "cubic"}, {"antialias", 1}}),
                    TensorOf(DataType::kF32, {2, kLong}, ones.ToDoubles())));
}

TEST(Resize, CropsAndExtrapolates) {
  Attributes crop = Linear("tf_crop_and_resize");
  crop.Set("extrapolation_value", 9.0F);
  EXPECT_TRUE(Gives(
      RunOp("Resize", {Counting({5}), FloatList({0.5, 1.25}), FloatList({}), IntList({4})}, crop),
      FloatList({3, 4, 5, 9})));
  EXPECT_TRUE(FailsWith(ResizeTo(Counting({5}), {4}, crop), "needs a roi"));
}

TEST(Resize, TakesAnyAxesAndKeepsTheAspectRatio) {
  EXPECT_TRUE(Gives(ResizeBy(Counting({2, 2, 1}), {2, 0.5}, {{"axes", Dims{-1, 0}}}),
                    Floats({1, 2, 2}, {1, 1, 2, 2})));
  const auto fitted = [](const char* policy) {
    return Must(ResizeTo(Counting({2, 4}), {6, 6}, {{"keep_aspect_ratio_policy", policy}})).dims();
  };
  EXPECT_EQ(fitted("not_larger"), (Dims{3, 6}));
  EXPECT_EQ(fitted("not_smaller"), (Dims{6, 12}));
}

TEST(Resize, RefusesBadArguments) {
  const Tensor x = Counting({3});
  EXPECT_TRUE(FailsWith(RunOp("Resize", {x}), "either scales or sizes"));
  EXPECT_TRUE(
      FailsWith(RunOp("Resize", {x, std::nullopt, FloatList({2}), IntList({6})}), "either"));
  EXPECT_TRUE(FailsWith(ResizeBy(x, {2, 2}), "scales has the shape"));
  EXPECT_TRUE(FailsWith(ResizeBy(x, {0}), "not above 0"));
  EXPECT_TRUE(FailsWith(ResizeBy(x, {kNotANumber}), "not above 0"));
  EXPECT_TRUE(FailsWith(ResizeBy(x, {1e30F}), "limit"));
  EXPECT_TRUE(FailsWith(ResizeTo(Counting({0}), {2}), "empty axis"));
  EXPECT_TRUE(Gives(ResizeBy(x, {1e-30F}, {{"mode", "linear"}, {"antialias", 1}}), FloatList({})));
}

// With aligned corners, -1, 0 and 1 are the three pixels.
absl::StatusOr<Tensor> SampleRamp(const std::vector<float>& points, Attributes attrs) {
  attrs.Set("align_corners", 1);
  return RunOp("GridSample", {Counting({1, 1, 3}), Floats({1, std::ssize(points), 1}, points)},
               attrs);
}

TEST(GridSample, PadsAndRounds) {
  const std::vector<float> points = {-1.5, 0.5, 3};
  EXPECT_TRUE(Gives(SampleRamp(points, {}), Floats({1, 1, 3}, {0.5, 2.5, 0})));
  EXPECT_TRUE(
      Gives(SampleRamp(points, {{"padding_mode", "border"}}), Floats({1, 1, 3}, {1, 2.5, 3})));
  EXPECT_TRUE(Gives(SampleRamp(points, {{"padding_mode", "reflection"}}),
                    Floats({1, 1, 3}, {1.5, 2.5, 1})));
  EXPECT_TRUE(Gives(SampleRamp({-0.5, 0.5}, {{"mode", "nearest"}}), Floats({1, 1, 2}, {1, 3})));
  EXPECT_TRUE(Gives(SampleRamp({kNotANumber, 1e38F}, {}), Floats({1, 1, 2}, {kNotANumber, 0})));
}

TEST(GridSample, ListsTheColumnFirst) {
  const Tensor x = Counting({1, 2, 2, 2});
  EXPECT_TRUE(Gives(RunOp("GridSample", {x, Floats({1, 1, 1, 2}, {0.5, -0.5})}),
                    Floats({1, 2, 1, 1}, {2, 6})));
  EXPECT_TRUE(FailsWith(RunOp("GridSample", {x, Counting({1, 1, 1, 3})}), "the grid"));
  EXPECT_TRUE(FailsWith(RunOp("GridSample", {x, Counting({2, 1, 1, 2})}), "the grid"));
  EXPECT_TRUE(
      FailsWith(RunOp("GridSample", {Counting({1, 1, 0}), Counting({1, 1, 1})}), "no pixel"));
}

TEST(RoiAlign, PoolsBinsOfTheChosenImage) {
  const auto align = [](const std::vector<float>& box, int64_t image, Attributes attrs = {}) {
    attrs.Set("output_width", 2);
    return RunOp("RoiAlign", {Counting({2, 1, 2, 4}), Floats({1, 4}, box), IntList({image})},
                 attrs);
  };
  EXPECT_TRUE(Gives(align({0, 0, 4, 2}, 1), Floats({1, 1, 1, 2}, {11.5, 13.5})));
  EXPECT_TRUE(Gives(align({0, 0, 8, 4}, 0, {{"mode", "max"}, {"spatial_scale", 0.5F}}),
                    Floats({1, 1, 1, 2}, {6, 8})));
  EXPECT_TRUE(FailsWith(align({0, 0, 4, 2}, 2), "batch index 2"));
  EXPECT_TRUE(FailsWith(align({0, 0, kNotANumber, 2}, 0), "not finite"));
  EXPECT_TRUE(FailsWith(align({0, 0, 1e20F, 2}, 0), "samples per bin"));
}

}  // namespace
}  // namespace strop
