#include "gmock/gmock.h"

#include "kernels/common/resize_plane.h"
#include "kernels/common/resize_taps.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

Problem ResizeProblem(const Dims& from, const Dims& to, const Attributes& attrs,
                      const std::optional<Tensor>& roi = std::nullopt) {
  return ProblemOn("Resize",
                   {Tensor::Zeros(DataType::kF32, from), roi, std::nullopt, Tensor::OfInts(to)},
                   attrs);
}

// `count` places and weights for each output index.
struct AllTaps {
  int64_t count;
  std::vector<int64_t> places;
  std::vector<double> weights;
  std::vector<bool> outside;
};

AllTaps TapsOfFirstAxis(const Problem& problem) {
  const ResizedAxis axis = Must(ResizedAxes(problem)).front();
  const ResizeTaps taps(problem.params.Get<ResizeParams>(), axis);
  AllTaps all{taps.count(), std::vector<int64_t>(axis.to * taps.count()),
              std::vector<double>(axis.to * taps.count())};
  for (int64_t i = 0; i < axis.to; ++i) {
    taps.At(i, &all.places[i * all.count], &all.weights[i * all.count]);
    all.outside.push_back(taps.IsOutside(i));
  }
  return all;
}

// The weight of each input index in each output, as a matrix [to, from].
Tensor ResizeMatrix(int64_t from, int64_t to, const Attributes& attrs) {
  const AllTaps taps = TapsOfFirstAxis(ResizeProblem({from}, {to}, attrs));
  std::vector<float> matrix(to * from);
  for (int64_t i = 0; i < to * taps.count; ++i) {
    matrix.at(i / taps.count * from + taps.places.at(i)) += static_cast<float>(taps.weights.at(i));
  }
  return Floats({to, from}, matrix);
}

TEST(ResizeTaps, LinearFollowsEachCoordinateTransformation) {
  const auto linear = [](int64_t from, int64_t to, const char* transformation) {
    return ResizeMatrix(from, to,
                        {{"mode", "linear"}, {"coordinate_transformation_mode", transformation}});
  };
  // The sources are -0.25, 0.25, 0.75 and 1.25.
  EXPECT_TRUE(Near(linear(2, 4, "half_pixel"), Floats({4, 2}, {1, 0, .75, .25, .25, .75, 0, 1})));
  // 0, 0.5, 1 and 1.5.
  EXPECT_TRUE(Near(linear(2, 4, "asymmetric"), Floats({4, 2}, {1, 0, .5, .5, 0, 1, 0, 1})));
  // 0, 0.5 and 1.
  EXPECT_TRUE(Near(linear(2, 3, "align_corners"), Floats({3, 2}, {1, 0, .5, .5, 0, 1})));
  // One output reads the middle, or else the start.
  EXPECT_TRUE(Near(linear(4, 1, "half_pixel"), Floats({1, 4}, {0, .5, .5, 0})));
  EXPECT_TRUE(Near(linear(4, 1, "pytorch_half_pixel"), Floats({1, 4}, {1, 0, 0, 0})));
}

TEST(ResizeTaps, NearestBreaksTiesAsAsked) {
  // The sources are 0, 0.25, 0.5 and so on, up to 1.75.
  const auto nearest = [](const char* rounding) {
    return TapsOfFirstAxis(ResizeProblem({2}, {8},
                                         {{"coordinate_transformation_mode", "asymmetric"},
                                          {"nearest_mode", rounding}}))
        .places;
  };
  EXPECT_THAT(nearest("floor"), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(nearest("round_prefer_floor"), ElementsAre(0, 0, 0, 1, 1, 1, 1, 1));
  EXPECT_THAT(nearest("round_prefer_ceil"), ElementsAre(0, 0, 1, 1, 1, 1, 1, 1));
  EXPECT_THAT(nearest("ceil"), ElementsAre(0, 1, 1, 1, 1, 1, 1, 1));
}

TEST(ResizeTaps, RepeatsOnlyWhereTheCoordinatesSaySo) {
  for (int mode = 0; mode <= static_cast<int>(ResizeParams::Coordinates::kTfHalfPixelForNn);
       ++mode) {
    for (int rounding = 0; rounding <= static_cast<int>(ResizeParams::Rounding::kCeil);
         ++rounding) {
      const ResizeParams params{
          .coordinate_transformation_mode = static_cast<ResizeParams::Coordinates>(mode),
          .nearest_mode = static_cast<ResizeParams::Rounding>(rounding)};
      for (const int64_t factor : {2, 3, 7}) {
        const ResizeTaps taps(params, {50, 50 * factor, static_cast<double>(factor)});
        if (taps.repeats() == 0) continue;
        // A scale that is the same only in float32 takes the long way.
        const ResizeTaps computed(params, {50, 50 * factor, static_cast<double>(factor) + 1e-12});
        ASSERT_EQ(computed.repeats(), 0);
        std::vector<int32_t> places(50 * factor);
        taps.FillNearest(places.data());
        for (int64_t i = 0; i < std::ssize(places); ++i) {
          ASSERT_EQ(places[i], computed.NearestAt(i)) << mode << " " << rounding << " " << factor;
        }
      }
    }
  }
}

TEST(ResizeTaps, CubicUsesKeysKernel) {
  EXPECT_EQ(CubicWeight(0, -0.75), 1);
  EXPECT_EQ(CubicWeight(-1, -0.75), 0);
  EXPECT_EQ(CubicWeight(2.5, -0.75), 0);
  // The source is 1.5, so the distances are 1.5, 0.5, 0.5 and 1.5.
  EXPECT_TRUE(Near(ResizeMatrix(4, 1, {{"mode", "cubic"}}),
                   Floats({1, 4}, {-3.0 / 32, 19.0 / 32, 19.0 / 32, -3.0 / 32})));
}

TEST(ResizeTaps, AntialiasingWidensTheFilter) {
  // A triangle of radius 2 round 0.5 gives 1, 3, 3 and 1 to the indices -1 to 2.
  EXPECT_TRUE(Near(ResizeMatrix(4, 2, {{"mode", "linear"}, {"antialias", 1}}),
                   Floats({2, 4}, {.5, .375, .125, 0, 0, .125, .375, .5})));
  EXPECT_TRUE(
      Near(ResizeMatrix(4, 2, {{"mode", "linear"}, {"antialias", 1}, {"exclude_outside", 1}}),
           Floats({2, 4}, {3.0 / 7, 3.0 / 7, 1.0 / 7, 0, 0, 1.0 / 7, 3.0 / 7, 3.0 / 7})));
}

TEST(ResizeTaps, CroppingMarksWhatLiesOutside) {
  // The sources are 2, 4 and 6, in an axis that ends at 4.
  const AllTaps taps = TapsOfFirstAxis(ResizeProblem(
      {5}, {3}, {{"coordinate_transformation_mode", "tf_crop_and_resize"}}, FloatList({.5, 1.5})));
  EXPECT_THAT(taps.outside, ElementsAre(false, false, true));
  EXPECT_THAT(taps.places, ElementsAre(2, 4, testing::_));
}

TEST(ResizeTaps, AGivenScaleSurvivesTheRoundingOfTheSize) {
  const ResizedAxis axis =
      Must(ResizedAxes(ProblemOn("Resize", {FloatList({0, 0, 0}), std::nullopt, FloatList({1.5})})))
          .front();
  EXPECT_EQ(axis.to, 4);
  EXPECT_EQ(axis.scale, 1.5);
}

TEST(ResizePlane, FindsTheResizedAxesInEitherLayout) {
  const auto sizes = [](const Dims& from, const Dims& to) {
    const ResizePlane plane = Must(ResizePlane::Of(ResizeProblem(from, to, {})));
    return Dims{plane.outer,        plane.rows.from,  plane.rows.to,
                plane.columns.from, plane.columns.to, plane.inner};
  };
  EXPECT_THAT(sizes({2, 3, 4, 5}, {2, 3, 8, 7}), ElementsAre(6, 4, 8, 5, 7, 1));
  EXPECT_THAT(sizes({2, 4, 5, 3}, {2, 8, 7, 3}), ElementsAre(2, 4, 8, 5, 7, 3));
  EXPECT_THAT(sizes({2, 4, 3}, {2, 8, 3}), ElementsAre(2, 1, 1, 4, 8, 3));
  EXPECT_THAT(sizes({2, 4, 64}, {2, 8, 64}), ElementsAre(2, 4, 8, 1, 1, 64));
  EXPECT_TRUE(FailsWith(ResizePlane::Of(ResizeProblem({2, 3, 4}, {4, 3, 8}, {})), "adjacent"));
  EXPECT_TRUE(FailsWith(ResizePlane::Of(ResizeProblem({2}, {4}, {{"mode", "cubic"}})), "cubic"));
}

}  // namespace
}  // namespace strop
