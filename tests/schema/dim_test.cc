#include "schema/tensor/dim.h"

#include <array>
#include <limits>

#include "tests/support/testing.h"

namespace strop {
namespace {

using SymbolValues = std::array<int64_t, 3>;

// An expression, beside what plain integer arithmetic makes of it. Nothing if it divides by zero.
struct Evaluated {
  Dim dim;
  std::optional<int64_t> value;
};

Evaluated RandomExpression(Random& random, const SymbolValues& symbols, int depth) {
  if (depth == 0 || random.Chance(0.1)) {
    if (random.Chance(0.4)) {
      const int64_t constant = random.Int(-4, 8);
      return {constant, constant};
    }
    const int64_t symbol = random.Int(0, std::ssize(symbols) - 1);
    return {Dim::Symbol(std::to_string(symbol)), symbols[symbol]};
  }
  const Evaluated a = RandomExpression(random, symbols, depth - 1);
  const Evaluated b = RandomExpression(random, symbols, random.Chance() ? 0 : depth - 1);
  if (!a.value || !b.value) return {};
  switch (random.Int(0, 5)) {
    case 0:
      return {a.dim + b.dim, *a.value + *b.value};
    case 1:
      return {a.dim - b.dim, *a.value - *b.value};
    case 2:
      return {a.dim * b.dim, *a.value * *b.value};
    case 3:  // A strided layer.
      return {CeilDivide(a.dim, 2), (*a.value + 1) >> 1};
    default:
      if (*b.value == 0) return {};
      const bool inexact_and_negative =
          *a.value % *b.value != 0 && (*a.value < 0) != (*b.value < 0);
      return {FloorDivide(a.dim, b.dim), *a.value / *b.value - (inexact_and_negative ? 1 : 0)};
  }
}

TEST(Dim, AgreesWithIntegerArithmeticOnRandomExpressions) {
  constexpr int kTrials = 5000;
  Random random(1);
  int checked = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const SymbolValues symbols = {random.Int(0, 12), random.Int(0, 12), random.Int(0, 12)};
    const auto [dim, value] = RandomExpression(random, symbols, 4);
    const auto [other, other_value] = RandomExpression(random, symbols, 1);
    if (!value || !other_value || dim.is_unknown()) continue;
    ++checked;
    SCOPED_TRACE(dim.ToString());
    const Dim result =
        dim.Substitute([&](absl::string_view name) { return Dim(symbols[name[0] - '0']); });
    ASSERT_EQ(result.ToString(), std::to_string(*value));
    ASSERT_TRUE(!dim.IsNonNegative() || *value >= 0);
    ASSERT_TRUE(dim != other || value == other_value);
    ASSERT_TRUE(!Differ(dim, other) || value != other_value);
  }
  EXPECT_GT(checked, kTrials / 2);
}

TEST(Dim, ProvesWhatShapeRulesNeed) {
  const Dim h = Dim::Symbol("h");
  const Dim w = Dim::Symbol("w");
  EXPECT_TRUE((h + 1) * (w - 1) == w * h + w - h - 1);
  EXPECT_TRUE((h - h).is_constant());
  EXPECT_TRUE(FloorDivide(h * 4 + 3, 4) == h);
  EXPECT_TRUE(FloorDivide(h * w * 6, w * 2) == h * 3);
  EXPECT_TRUE(FloorDivide(h * w + h, w + 1) == h);
  EXPECT_TRUE(CeilDivide(CeilDivide(h, 2), 2) == CeilDivide(h, 4));
  EXPECT_TRUE(Differ(h, h + 1));
  EXPECT_FALSE(Differ(h, w));
  EXPECT_FALSE(h == w);
  EXPECT_EQ((h * 2 + 1).ToString(), "2*h+1");
}

TEST(Dim, SymbolNamesAreNeverParsed) {
  EXPECT_FALSE(Dim::Symbol("a*b") == Dim::Symbol("a") * Dim::Symbol("b"));
  EXPECT_FALSE(Dim::Symbol("2") == 2);
}

TEST(Dim, WhatCannotBeComputedIsUnknown) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  const Dim h = Dim::Symbol("h");
  EXPECT_TRUE((Dim(kLargest) + 1).is_unknown());
  EXPECT_TRUE((h * kLargest * 2).is_unknown());
  EXPECT_TRUE(FloorDivide(Dim(-kLargest - 1), Dim(-1)).is_unknown());
  EXPECT_TRUE(FloorDivide(h, 0).is_unknown());
  EXPECT_FALSE(Dim::Unknown() == Dim::Unknown());
  EXPECT_FALSE(Differ(Dim::Unknown(), 1));

  Dim growing = h;
  for (int step = 0; step < 100; ++step) growing = growing * (growing + 1);
  EXPECT_TRUE(growing.is_unknown());
}

}  // namespace
}  // namespace strop
