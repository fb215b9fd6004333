#include "gmock/gmock.h"

#include "tests/api/allocation_watch.h"
#include "tests/api/models.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using Pixels = std::vector<uint8_t>;

FrameOptions Unscaled(strop_fit fit = STROP_FIT_STRETCH) {
  return std::move(FrameOptions().SetFit(fit).SetNormalization({0}, {1}));
}

CameraFrame Grey(const Pixels& pixels, int width, int height) {
  return {pixels.data(), width, height, STROP_PIXELS_GRAY};
}

template <typename T>
struct Filled {
  std::vector<T> values;
  std::vector<float> mapping;
};

template <typename T = float>
Filled<T> FillInput(const TensorType& type, const CameraFrame& frame,
                    const FrameOptions& options = Unscaled(), const PortMetadata& metadata = {}) {
  Session session(Loaded(Mirror(type, metadata)));
  const strop_frame_mapping mapping = session.SetFrame(0, frame, options);
  return {Copied(session.InputBuffer<T>(0)),
          {mapping.scale_x, mapping.scale_y, mapping.offset_x, mapping.offset_y}};
}

TensorType FloatInput(Shape shape) { return {DataType::kF32, std::move(shape)}; }

auto IsAbout(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-4), expected); }

TEST(Frame, EveryPixelFormatGivesTheSameColors) {
  // Two rows of two pixels, with a spare byte after each row.
  const std::map<strop_pixel_format, Pixels> frames = {
      {STROP_PIXELS_RGB, {1, 2, 3, 4, 5, 6, 99, 7, 8, 9, 10, 11, 12, 99}},
      {STROP_PIXELS_BGR, {3, 2, 1, 6, 5, 4, 99, 9, 8, 7, 12, 11, 10, 99}},
      {STROP_PIXELS_RGBA, {1, 2, 3, 0, 4, 5, 6, 0, 99, 7, 8, 9, 0, 10, 11, 12, 0, 99}},
      {STROP_PIXELS_BGRA, {3, 2, 1, 0, 6, 5, 4, 0, 99, 9, 8, 7, 0, 12, 11, 10, 0, 99}}};
  for (const auto& [format, pixels] : frames) {
    const CameraFrame frame = {pixels.data(), 2, 2, format, pixels.size() / 2};
    EXPECT_THAT(FillInput(FloatInput({1, 2, 2, 3}), frame).values,
                ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
    EXPECT_THAT(FillInput(FloatInput({3, 2, 2}), frame).values,
                ElementsAre(1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12));
    EXPECT_THAT(FillInput(FloatInput({1, 3, 2, 2}), frame, Unscaled().SetBgr(true)).values,
                ElementsAre(3, 6, 9, 12, 2, 5, 8, 11, 1, 4, 7, 10));
  }
}

TEST(Frame, ConvertsBetweenGreyAndColor) {
  const Pixels color = {100, 0, 0, 0, 100, 0, 0, 0, 100, 50, 50, 50};
  EXPECT_THAT(FillInput(FloatInput({1, 2, 2}), {color.data(), 2, 2}).values,
              IsAbout({29.9, 58.7, 11.4, 50}));
  EXPECT_THAT(FillInput(FloatInput({2, 2, 3}), Grey({9}, 1, 1)).values, testing::Each(9));
}

TEST(Frame, GrowsLinearlyBetweenPixelCentres) {
  EXPECT_THAT(FillInput(FloatInput({1, 2, 4}), Grey({0, 100}, 2, 1)).values,
              IsAbout({0, 25, 75, 100, 0, 25, 75, 100}));
}

TEST(Frame, ShrinksByAveragingAreas) {
  // Each new pixel covers two and a half old ones.
  const auto filled = FillInput(FloatInput({1, 2, 2}), Grey({250, 0, 100, 0, 0}, 5, 1));
  EXPECT_THAT(filled.values, IsAbout({120, 20, 120, 20}));
  EXPECT_THAT(filled.mapping, IsAbout({2.5, 0.5, 0, 0}));
}

TEST(Frame, CropKeepsTheMiddle) {
  const auto filled = FillInput(FloatInput({1, 2, 2}), Grey({1, 2, 3, 4, 5, 6, 7, 8}, 4, 2),
                                Unscaled(STROP_FIT_CROP));
  EXPECT_THAT(filled.values, IsAbout({2, 3, 6, 7}));
  EXPECT_THAT(filled.mapping, IsAbout({1, 1, 1, 0}));
}

TEST(Frame, LetterboxAddsNormalizedBlack) {
  const auto filled = FillInput(FloatInput({4, 2, 1}), Grey(Pixels(16, 30), 4, 4),
                                Unscaled(STROP_FIT_LETTERBOX).SetNormalization({10}, {2}));
  EXPECT_THAT(filled.values, IsAbout({-5, -5, 10, 10, 10, 10, -5, -5}));
  EXPECT_THAT(filled.mapping, IsAbout({2, 2, 0, -2}));
}

TEST(Frame, ExtremeProportionsStayInBounds) {
  const Pixels line(1000, 7);
  for (const strop_fit fit : {STROP_FIT_STRETCH, STROP_FIT_CROP, STROP_FIT_LETTERBOX}) {
    for (const CameraFrame& frame : {Grey(line, 1000, 1), Grey(line, 1, 1000)}) {
      const auto values = FillInput(FloatInput({1, 5, 7}), frame, Unscaled(fit)).values;
      EXPECT_THAT(values, testing::Each(testing::AnyOf(0, FloatNear(7, 1e-4))));
      EXPECT_THAT(values, testing::Contains(FloatNear(7, 1e-4)));
    }
  }
}

TEST(Frame, NormalizesByTheCallerThenTheModelThenTheType) {
  const Pixels pixels = {0, 51, 204, 255};
  const CameraFrame frame = Grey(pixels, 2, 2);
  const Shape shape = {1, 2, 2, 1};
  const PortMetadata own = {.mean = {127.5}, .deviation = {127.5}};
  EXPECT_THAT(FillInput(FloatInput(shape), frame, Unscaled(), own).values,
              IsAbout({0, 51, 204, 255}));
  EXPECT_THAT(FillInput(FloatInput(shape), frame, {}, own).values, IsAbout({-1, -0.6, 0.6, 1}));
  EXPECT_THAT(FillInput(FloatInput(shape), frame, {}).values, IsAbout({0, 0.2, 0.8, 1}));
  EXPECT_EQ(FillInput<uint8_t>({DataType::kU8, shape}, frame, {}, own).values, pixels);
  EXPECT_THAT(FillInput<int8_t>({DataType::kI8, shape}, frame, {}).values,
              ElementsAre(-128, -77, 76, 127));
}

TEST(Frame, QuantizesToEvenAndSaturates) {
  const TensorType type = {DataType::kI8, Shape{1, 2, 2},
                           std::make_shared<Quantization>(Quantization{{2}, {10}})};
  EXPECT_THAT(FillInput<int8_t>(type, Grey({1, 3, 5, 255}, 2, 2)).values,
              ElementsAre(10, 12, 12, 127));
}

TEST(Frame, ADynamicDimensionIsNeverTheChannels) {
  Session session(Loaded(Mirror(FloatInput({1, Dim::Symbol("h"), Dim::Symbol("w"), 3}))));
  session.SetInputShape(0, {1, 1, 2, 3});
  const Pixels pixels = {1, 2, 3, 4, 5, 6};
  session.SetFrame(0, {pixels.data(), 2, 1}, Unscaled());
  EXPECT_THAT(Copied(session.InputBuffer<float>(0)), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Frame, RefusesWhatItWouldHaveToGuess) {
  const Pixels pixels(12);
  const CameraFrame frame = {pixels.data(), 2, 2};
  for (const Shape& shape :
       {Shape{1, 784}, {1, 3, 3, 3}, {2, 8, 8, 3}, {1, 8, 8, 4}, {1, 0, 8, 3}}) {
    EXPECT_THROW(FillInput(FloatInput(shape), frame), Error) << ToString(shape);
  }
  const TensorType grey = FloatInput({1, 2, 2});
  EXPECT_THROW(FillInput(grey, {pixels.data(), 2, 2, STROP_PIXELS_RGB, 5}), Error);
  EXPECT_THROW(FillInput(grey, {pixels.data(), 0, 2}), Error);
  EXPECT_THROW(FillInput(grey, {pixels.data(), 2, 2, 9}), Error);
  EXPECT_THROW(FillInput(grey, frame, Unscaled().SetNormalization({1, 2, 3}, {1, 1, 1})), Error);
  EXPECT_THROW(FillInput(grey, frame, {}, {.mean = {0}, .deviation = {0}}), Error);
  EXPECT_THROW(FrameOptions().SetNormalization({0}, {0}), Error);
  EXPECT_THROW(FrameOptions().SetFit(3), Error);
}

TEST(Frame, AWarmedUpLoopAllocatesNothing) {
  Session session(Loaded(Doubler({1, 8, 8, 3})));
  const FrameOptions options = Unscaled(STROP_FIT_LETTERBOX);
  const Pixels pixels(size_t{40} * 30 * 3, 5);
  const auto step = [&] {
    session.SetFrame(0, {pixels.data(), 40, 30}, options);
    session.Run();
    return session.output<float>(0)[session.output_shape(0)[2] * 3];
  };
  step();
  const AllocationWatch watch;
  EXPECT_NEAR(step(), 10, 1e-4);
  EXPECT_EQ(watch.count(), 0);
}

}  // namespace
}  // namespace strop
