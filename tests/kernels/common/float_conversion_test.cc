#include "kernels/common/float_conversion.h"

#include <bit>
#include <numeric>

#include "tests/support/testing.h"

namespace strop {
namespace {

// The index of the first element that ConvertFloats converts otherwise than `expected`, or -1.
template <typename From, typename To>
int64_t FirstMismatch(DataType from, const std::vector<From>& x, DataType to,
                      To (*expected)(From)) {
  std::vector<To> y(x.size());
  ConvertFloats(from, x.data(), to, y.data(), std::ssize(x));
  using Bits = std::array<std::byte, sizeof(To)>;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (std::bit_cast<Bits>(y[i]) != std::bit_cast<Bits>(expected(x[i]))) return i;
  }
  return -1;
}

TEST(ConvertFloats, WidensEveryNumberExactly) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(FirstMismatch(DataType::kF16, all, DataType::kF32, HalfToFloat), -1);
  EXPECT_EQ(FirstMismatch(DataType::kBF16, all, DataType::kF32, BFloat16ToFloat), -1);
}

TEST(ConvertFloats, RoundsAtAndBesideEveryTie) {
  std::vector<float> x;
  for (uint32_t high = 0; high < 1 << 20; ++high) {
    for (const uint32_t low : {0, 1, 0xFFF}) x.push_back(std::bit_cast<float>(high << 12 | low));
  }
  EXPECT_EQ(FirstMismatch(DataType::kF32, x, DataType::kF16, FloatToHalf), -1);
  EXPECT_EQ(FirstMismatch(DataType::kF32, x, DataType::kBF16, FloatToBFloat16), -1);
}

}  // namespace
}  // namespace strop
