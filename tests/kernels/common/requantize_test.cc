#include "kernels/common/requantize.h"

#include <array>
#include <cmath>

#include "gmock/gmock.h"

namespace strop {
namespace {

using testing::ElementsAre;

TEST(Float4, MapsEveryRemainderAndNoFurther) {
  constexpr std::array<float, 8> kX = {1, 2, 3, 4, 5, 6, 7, 8};
  constexpr std::array<float, 8> kExpected = {0, 1, 3, 6, 10, 15, 21, 28};
  for (int64_t count = 0; count <= 8; ++count) {
    std::vector<float> y(9, -1);
    const auto triangle = [](Float4 x) { return (x * x - x) / 2; };
    MapFloat4(y.data(), count, triangle, kX.data());
    for (int64_t i = 0; i < 9; ++i) EXPECT_EQ(y[i], i < count ? kExpected[i] : -1) << count;
  }
}

TEST(Float4, ClampLetsNanThrough) {
  std::array<float, 4> x = {-INFINITY, 0.5, 7, NAN};
  Clamp(Float4::Load(x.data()), -1, 2).Store(x.data());
  EXPECT_THAT(x, ElementsAre(-1, 0.5, 2, testing::IsNan()));
}

TEST(Requantize, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  std::array<float, 7> x = {0.5, 1.5, 2.5, -2.5, 125, -INFINITY, NAN};
  ApplySaturation(Saturation::Of(DataType::kI8, 3), x.data(), x.data(), 7);
  EXPECT_THAT(x, ElementsAre(3, 5, 5, 1, 127, -128, 3));
}

TEST(Requantize, AddsPairsOnTheirOwnScales) {
  // (a - 10) / 2 + (b + 4) / 4 is 0, 2.5, 500 and -105.
  const QuantizedPair pair{{10, -4}, {0.5, 0.25}, Saturation::Of(DataType::kU8, 100)};
  constexpr std::array<float, 4> kA = {10, 13, 1010, -190};
  constexpr std::array<float, 4> kB = {-4, 0, -4, -24};
  std::array<float, 4> y{};
  AddQuantizedPairs(pair, kA.data(), kB.data(), y.data(), 4);
  EXPECT_THAT(y, ElementsAre(100, 102, 255, 0));
}

}  // namespace
}  // namespace strop
