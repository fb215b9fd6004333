#include "kernels/common/type_conversion.h"

#include <array>
#include <cmath>

#include "gmock/gmock.h"

#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

std::vector<double> CastValues(DataType from, const std::vector<double>& values, DataType to,
                               decltype(ConvertRun)* convert = ConvertRun) {
  const Tensor x = TensorOf(from, {std::ssize(values)}, values);
  Tensor y = Tensor::Allocate(to, x.dims());
  convert(from, x.data(), to, y.mutable_data(), x.count());
  return y.ToDoubles();
}

TEST(TypeConversion, IntegersKeepTheirLowBits) {
  using enum DataType;
  EXPECT_THAT(CastValues(kI32, {200, -129, 256}, kI8), ElementsAre(-56, 127, 0));
  EXPECT_THAT(CastValues(kI8, {-1, 5}, kU16), ElementsAre(65535, 5));
  EXPECT_THAT(CastValues(kU16, {65535}, kI64), ElementsAre(65535));
  EXPECT_THAT(CastValues(kI64, {0x1p32 + 7, -2}, kU8), ElementsAre(7, 254));
}

TEST(TypeConversion, FloatsAreTruncatedTowardsZero) {
  using enum DataType;
  EXPECT_THAT(CastValues(kF32, {2.9, -2.9}, kI16), ElementsAre(2, -2));
  EXPECT_THAT(CastValues(kF16, {-7.5, 1000}, kI64), ElementsAre(-7, 1000));
  EXPECT_THAT(CastValues(kF32, {0x1p40, -1.5}, kI64), ElementsAre(0x1p40, -1));
}

TEST(TypeConversion, OnlyZeroIsFalse) {
  using enum DataType;
  EXPECT_THAT(CastValues(kF32, {0, -0.0, 0.25, NAN}, kBool), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(CastValues(kI64, {0, 0x1p32}, kBool), ElementsAre(0, 1));
  EXPECT_THAT(CastValues(kBool, {0, 1}, kBF16), ElementsAre(0, 1));
}

TEST(TypeConversion, NarrowFloatsRoundTiesToEven) {
  using enum DataType;
  // Here float16 has steps of 2, and so has bfloat16 from 256 on.
  EXPECT_THAT(CastValues(kI32, {2049, 2051, 65520}, kF16), ElementsAre(2048, 2052, INFINITY));
  EXPECT_THAT(CastValues(kF16, {257, 259}, kBF16), ElementsAre(256, 260));
}

TEST(TypeConversion, ClampingStopsAtTheLimits) {
  using enum DataType;
  EXPECT_THAT(CastValues(kF32, {-1, 3.7, 300}, kU8, ClampRun), ElementsAre(0, 3, 255));
  EXPECT_THAT(CastValues(kF16, {-200, INFINITY}, kI8, ClampRun), ElementsAre(-128, 127));
  EXPECT_THAT(CastValues(kF32, {-3e9, 3e9}, kI32, ClampRun), ElementsAre(-0x1p31, 0x1p31 - 1));
}

TEST(ConvertFloats, GivesTheStandardsBits) {
  constexpr std::array<float, 4> kFloats = {1, -2, 65504, 0x1p-24};
  std::array<uint16_t, 4> bits{};
  ConvertFloats(DataType::kF32, kFloats.data(), DataType::kF16, bits.data(), 4);
  EXPECT_THAT(bits, ElementsAre(0x3C00, 0xC000, 0x7BFF, 0x0001));
  ConvertFloats(DataType::kF32, kFloats.data(), DataType::kBF16, bits.data(), 4);
  EXPECT_THAT(bits, ElementsAre(0x3F80, 0xC000, 0x4780, 0x3380));
}

}  // namespace
}  // namespace strop
