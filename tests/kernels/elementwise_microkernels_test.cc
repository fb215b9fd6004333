// The elementwise microkernels, where random samples seldom go: next to ties, at the ends of a
// range, and at every length up to a few unrolled steps.
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"

#include "kernels/core/target.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "tests/support/testing.h"

namespace strop::simd {
namespace {

TEST(ElementwiseMicrokernels, QuantizeRoundsTheExactQuotient) {
  constexpr float kEndless = std::numeric_limits<float>::infinity();
  Random random(1);
  std::vector<float> scales = {1, 0x1.fffffep-3F, 1e-30F, 1e30F};
  while (scales.size() < 100) scales.push_back(std::exp2(static_cast<float>(random.Real(-9, 3))));
  for (const float scale : scales) {
    std::vector<float> x = {kEndless, -kEndless, std::nanf(""), 3e38F, -3e38F};
    for (int step = -260; step < 260; ++step) {
      const float tie = (static_cast<float>(step) + 0.5F) * scale;
      x.insert(x.end(), {std::nextafter(tie, -kEndless), tie, std::nextafter(tie, kEndless)});
    }
    const Saturation output =
        Saturation::Of(DataType::kU8, static_cast<int32_t>(random.Int(0, 255)));
    for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
      std::vector<uint8_t> y(x.size());
      ukernels.quantize(x.data(), scale, RoundingOf(output), y.data(), std::ssize(x));
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_EQ(y[i], output.Apply(x[i] / scale)) << x[i] << " / " << scale;
      }
    }
  }
}

TEST(ElementwiseMicrokernels, ByteLoopsTakeEveryLengthInPlace) {
  constexpr int kLongest = 160;
  std::vector<uint8_t> table(256);
  std::vector<uint8_t> x(kLongest + 1);
  for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(i * 77 + 5);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<uint8_t>(i * 29);
  const QuantizedPair pair{{3, 200}, {0.5F, -0.25F}, Saturation::Of(DataType::kU8, 90)};
  for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
    for (int count = 1; count <= kLongest; ++count) {
      std::vector<uint8_t> found = x;
      std::vector<uint8_t> flipped = x;
      std::vector<uint8_t> sums = x;
      std::vector<int16_t> centred(x.size());
      ukernels.look_up_bytes(table.data(), found.data(), found.data(), count);
      ukernels.flip_bytes(flipped.data(), flipped.data(), count);
      ukernels.add_bytes({sums.data(), 1, FormatOf(DataType::kU8, 3)},
                         {table.data(), 1, FormatOf(DataType::kU8, 200)}, pair.multipliers.data(),
                         RoundingOf(pair.output), sums.data(), count);
      const bool widens = ukernels.gemm_int16.run != nullptr;
      if (widens)
        ukernels.centre_bytes(x.data(), FormatOf(DataType::kI8, -7), centred.data(), count);
      for (int i = 0; i <= count; ++i) {
        const bool is_past = i == count;
        ASSERT_EQ(found[i], is_past ? x[i] : table[x[i]]) << i << " of " << count;
        ASSERT_EQ(flipped[i], is_past ? x[i] : x[i] ^ 0x80) << i << " of " << count;
        ASSERT_EQ(sums[i], is_past ? x[i] : pair.Add(x[i], table[i])) << i << " of " << count;
        if (!widens) continue;
        ASSERT_EQ(centred[i], is_past ? 0 : static_cast<int8_t>(x[i]) + 7) << i << " of " << count;
      }
    }
  }
}

TEST(ElementwiseMicrokernels, SigmoidIsWithinAFewUnitsInTheLastPlace) {
  std::vector<float> x;
  for (int step = -12000; step < 12000; ++step) x.push_back(static_cast<float>(step) / 100);
  std::vector<float> y(x.size());
  for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
    ukernels.activate({.kind = ActivationKind::kSigmoid}, x.data(), y.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = 1 / (1 + std::exp(-static_cast<double>(x[i])));
      // ARMv7 flushes subnormal numbers.
      ASSERT_NEAR(y[i], exact, 0x1p-21 * exact + std::numeric_limits<float>::min()) << x[i];
    }
    EXPECT_EQ(y.front(), 0);
    EXPECT_EQ(y[x.size() / 2], 0.5F);
    EXPECT_EQ(y.back(), 1);
  }
}

// Every magnitude, and the floats nearest to multiples of pi / 2, where the most bits cancel.
std::vector<float> TestAngles() {
  std::vector<float> angles;
  for (int power = -2336; power <= 2997; ++power) {
    angles.push_back(static_cast<float>(std::pow(1.03, power)));
  }
  for (int step = 0; step < 8000; ++step) angles.push_back(static_cast<float>(step) / 1000);
  for (int64_t turns = 1; turns < 1 << 21; turns += 1 + turns / 3000) {
    angles.push_back(static_cast<float>(static_cast<double>(turns) * std::numbers::pi / 2));
  }
  for (size_t i = 0; i < angles.size(); i += 3) angles[i] = -angles[i];
  return angles;
}

TEST(ElementwiseMicrokernels, SineAndCosineAreWithinThreeUnitsInTheLastPlace) {
  const std::vector<float> x = TestAngles();
  for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
    for (const Transcendental function : {Transcendental::kSin, Transcendental::kCos}) {
      std::vector<float> y = x;
      ukernels.transcendental(function, {y.data(), 1}, {}, y.data(), std::ssize(y));
      for (size_t i = 0; i < x.size(); ++i) {
        const double angle = x[i];
        const double exact = function == Transcendental::kSin ? std::sin(angle) : std::cos(angle);
        ASSERT_NEAR(y[i], exact, 3 * std::exp2(std::logb(exact) - 23)) << x[i];
        ASSERT_LE(std::abs(y[i]), 1) << x[i];
      }
    }
  }
}

TEST(ElementwiseMicrokernels, SineAndCosineOfSpecialNumbers) {
  const std::vector<float> x = {0, -0.0F, std::numeric_limits<float>::infinity(), std::nanf("")};
  std::vector<float> y(x.size());
  for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
    ukernels.transcendental(Transcendental::kSin, {x.data(), 1}, {}, y.data(), std::ssize(x));
    EXPECT_TRUE(y[0] == 0 && !std::signbit(y[0]) && y[1] == 0 && std::signbit(y[1]));
    EXPECT_TRUE(std::isnan(y[2]) && std::isnan(y[3]));
    ukernels.transcendental(Transcendental::kCos, {x.data(), 1}, {}, y.data(), std::ssize(x));
    EXPECT_TRUE(y[0] == 1 && y[1] == 1);
    EXPECT_TRUE(std::isnan(y[2]) && std::isnan(y[3]));
  }
}

}  // namespace
}  // namespace strop::simd
