#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tests/kernels/math/checks.h"

namespace strop {
namespace {

using enum DataType;

constexpr int64_t kLowestInt64 = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighestInt64 = std::numeric_limits<int64_t>::max();
constexpr float kPi = std::numbers::pi_v<float>;

struct UnaryCase {
  const char* op;
  std::vector<float> x;
  std::vector<float> y;
  Attributes attrs;
};

std::vector<UnaryCase> UnaryCases() {
  return {
      {"Abs", {-2, 3, -kInf}, {2, 3, kInf}},
      {"Neg", {-2, 3}, {2, -3}},
      {"Sign", {-2, 0, 0.1}, {-1, 0, 1}},
      {"Ceil", {-1.5, 1.2}, {-1, 2}},
      {"Floor", {-1.5, 1.2}, {-2, 1}},
      {"Round", {0.5, 1.5, 2.5, -2.5, 2.6}, {0, 2, 2, -2, 3}},
      {"Sqrt", {4, -1, kInf}, {2, kNaN, kInf}},
      {"Reciprocal", {4, 0}, {0.25, kInf}},
      {"Exp", {1, -kInf, 100}, {2.7182818, 0, kInf}},
      {"Log", {2, 0, -1}, {0.6931472, -kInf, kNaN}},
      {"Erf", {1, -kInf}, {0.8427008, -1}},
      {"Sin", {kPi / 6}, {0.5}},
      {"Cos", {kPi / 3}, {0.5}},
      {"Tan", {kPi / 4}, {1}},
      {"Asin", {0.5, 2}, {kPi / 6, kNaN}},
      {"Acos", {0.5}, {kPi / 3}},
      {"Atan", {1}, {kPi / 4}},
      {"Sinh", {0.6931472}, {0.75}},
      {"Cosh", {0.6931472}, {1.25}},
      {"Tanh", {0.6931472}, {0.6}},
      {"Asinh", {0.75}, {0.6931472}},
      {"Acosh", {1.25}, {0.6931472}},
      {"Atanh", {0.6, 1}, {0.6931472, kInf}},
      {"Sigmoid", {1.0986123, -1000, 1000}, {0.75, 0, 1}},
      {"Relu", {-1, 2}, {0, 2}},
      {"LeakyRelu", {-100, 2}, {-1, 2}},
      {"Elu", {-0.6931472, 2}, {-1, 2}, {{"alpha", 2.0F}}},
      {"Selu", {-kInf, 1}, {-1.7580993, 1.050701}},
      {"Celu", {-1.3862944, 2}, {-1, 2}, {{"alpha", 2.0F}}},
      {"ThresholdedRelu", {1, 1.5}, {0, 1.5}},
      {"HardSigmoid", {-3, 1, 3}, {0, 0.7, 1}},
      {"HardSwish", {-4, 1.5, 4}, {0, 1.125, 4}},
      {"Softplus", {0, 1000, -1000}, {0.6931472, 1000, 0}},
      {"Softsign", {-3, 1}, {-0.75, 0.5}},
      {"Mish", {1, 1000}, {0.8650984, 1000}},
      {"Gelu", {1, -1}, {0.8413447, -0.1586553}},
      {"Gelu", {1}, {0.841192}, {{"approximate", "tanh"}}},
      {"Swish", {1}, {0.7310586}},
      {"Swish", {1}, {0.8807971}, {{"alpha", 2.0F}}},
      {"Shrink", {-2, -0.5, 0.5, 2}, {-1, 0, 0, 1}, {{"bias", 1.0F}}},
  };
}

TEST(Unary, GivesKnownValues) {
  for (const UnaryCase& c : UnaryCases()) {
    EXPECT_TRUE(Computes(c.op, {FloatList(c.x)}, FloatList(c.y), c.attrs));
  }
}

TEST(Unary, PassesNaNAndEmptyTensorsOfEveryFloatType) {
  for (const UnaryCase& c : UnaryCases()) {
    for (const DataType type : {kF32, kF16, kBF16, kF64}) {
      for (const Tensor& x : {ListOf(type, {kNaN}), Tensor::Zeros(type, {2, 0})}) {
        EXPECT_TRUE(Computes(c.op, {x}, x, c.attrs));
      }
    }
  }
}

TEST(Unary, KeepsIntegersExact) {
  const Tensor x = Tensor::OfInts({kLowestInt64, -kHighestInt64, kHighestInt64});
  EXPECT_TRUE(Computes("Abs", {x}, Tensor::OfInts({kLowestInt64, kHighestInt64, kHighestInt64})));
  EXPECT_TRUE(Computes("Neg", {x}, Tensor::OfInts({kLowestInt64, kHighestInt64, -kHighestInt64})));
  EXPECT_TRUE(Computes("Relu", {x}, Tensor::OfInts({0, 0, kHighestInt64})));
  EXPECT_TRUE(Computes("Sign", {x}, Tensor::OfInts({-1, -1, 1})));
  EXPECT_TRUE(Computes("BitwiseNot", {ListOf(kU8, {0, 5})}, ListOf(kU8, {255, 250})));
  EXPECT_TRUE(Computes("BitwiseNot", {ListOf(kI16, {0, -6})}, ListOf(kI16, {-1, 5})));
}

TEST(Unary, TellsSpecialValues) {
  const Tensor x = FloatList({-kInf, 1, kNaN, kInf});
  EXPECT_TRUE(Computes("IsNaN", {x}, ListOf(kBool, {0, 0, 1, 0})));
  EXPECT_TRUE(Computes("IsInf", {x}, ListOf(kBool, {1, 0, 0, 1})));
  EXPECT_TRUE(Computes("IsInf", {x}, ListOf(kBool, {0, 0, 0, 1}), {{"detect_negative", 0}}));
  EXPECT_TRUE(Computes("IsInf", {x}, ListOf(kBool, {1, 0, 0, 0}), {{"detect_positive", 0}}));
}

TEST(Arithmetic, Broadcasts) {
  const Tensor column = Floats({2, 1}, {10, 20});
  const Tensor row = FloatList({1, 2, 4});
  EXPECT_TRUE(Computes("Add", {column, row}, Floats({2, 3}, {11, 12, 14, 21, 22, 24})));
  EXPECT_TRUE(Computes("Sub", {column, row}, Floats({2, 3}, {9, 8, 6, 19, 18, 16})));
  EXPECT_TRUE(Computes("Mul", {column, row}, Floats({2, 3}, {10, 20, 40, 20, 40, 80})));
  EXPECT_TRUE(Computes("Div", {column, row}, Floats({2, 3}, {10, 5, 2.5, 20, 10, 5})));
  EXPECT_TRUE(Computes("Add", {column, FloatList({})}, Floats({2, 0}, {})));
  EXPECT_TRUE(FailsWith(RunOp("Add", {row, FloatList({1, 2})}), "do not broadcast"));
  EXPECT_TRUE(FailsWith(RunOp("Add", {row, Tensor::OfInts({1})}), "int64"));
}

TEST(Arithmetic, IntegersWrap) {
  const Tensor highest = Tensor::OfInts({kHighestInt64});
  const Tensor lowest = Tensor::OfInts({kLowestInt64});
  EXPECT_TRUE(Computes("Add", {highest, Tensor::OfInts({1})}, lowest));
  EXPECT_TRUE(Computes("Sub", {lowest, Tensor::OfInts({1})}, highest));
  EXPECT_TRUE(Computes("Mul", {highest, highest}, Tensor::OfInts({1})));
  EXPECT_TRUE(Computes("Sub", {ListOf(kU8, {1}), ListOf(kU8, {2})}, ListOf(kU8, {255})));
  const Tensor minus_one = Tensor::OfInts({-1});
  EXPECT_TRUE(Computes("Div", {lowest, minus_one}, lowest));
  EXPECT_TRUE(Computes("FloorDiv", {lowest, minus_one}, lowest));
  EXPECT_TRUE(Computes("Mod", {lowest, minus_one}, Tensor::OfInts({0})));
}

TEST(Arithmetic, RoundsQuotientsAsEachOperatorSays) {
  for (const DataType type : {kI8, kI64, kF32}) {
    const OpInputs inputs = {ListOf(type, {7, -7, 7, -7, 6}), ListOf(type, {2, 2, -2, -2, -2})};
    EXPECT_TRUE(Computes("Div", inputs, ListOf(type, {3.5, -3.5, -3.5, 3.5, -3})));
    EXPECT_TRUE(Computes("FloorDiv", inputs, ListOf(type, {3, -4, -4, 3, -3})));
    EXPECT_TRUE(Computes("Mod", inputs, ListOf(type, {1, 1, -1, -1, 0})));
    EXPECT_TRUE(Computes("Mod", inputs, ListOf(type, {1, -1, 1, -1, 0}), {{"fmod", 1}}));
  }
}

TEST(Arithmetic, RefusesToDivideIntegersByZero) {
  for (const char* op : {"Div", "FloorDiv", "Mod"}) {
    EXPECT_TRUE(FailsWith(RunOp(op, {ListOf(kI32, {1}), ListOf(kI32, {1, 0})}), "by zero"));
  }
  EXPECT_TRUE(Computes("Div", {FloatList({1, 0}), FloatList({0})}, FloatList({kInf, kNaN})));
}

TEST(Arithmetic, RaisesToPowers) {
  EXPECT_TRUE(Computes("Pow", {FloatList({4, -2, -2}), FloatList({0.5, 3, 0.5})},
                       FloatList({2, -8, kNaN})));
  EXPECT_TRUE(Computes("Pow", {FloatList({2}), Tensor::OfInts({-2})}, FloatList({0.25})));
  EXPECT_TRUE(Computes("Pow", {Tensor::OfInts({10}), FloatList({0.5})}, Tensor::OfInts({3})));
  EXPECT_TRUE(
      Computes("Pow", {Tensor::OfInts({3, -1, -1, 2, 0, 2}), ListOf(kI32, {39, -3, -2, -1, 0, 64})},
               Tensor::OfInts({4052555153018976267, -1, 1, 0, 1, 0})));
  EXPECT_TRUE(FailsWith(RunOp("Pow", {Tensor::OfInts({0}), Tensor::OfInts({-1})}), "negative"));
}

TEST(Arithmetic, TakesAnyNumberOfInputs) {
  const OpInputs inputs = {FloatList({1, 8, kNaN, 1}), Floats({}, {2}), FloatList({6, 2, 0, kNaN})};
  EXPECT_TRUE(Computes("Sum", inputs, FloatList({9, 12, kNaN, kNaN})));
  EXPECT_TRUE(Computes("Mean", inputs, FloatList({3, 4, kNaN, kNaN})));
  EXPECT_TRUE(Computes("Min", inputs, FloatList({1, 2, kNaN, kNaN})));
  EXPECT_TRUE(Computes("Max", inputs, FloatList({6, 8, kNaN, kNaN})));
  EXPECT_TRUE(Computes("Mean", {FloatList({3})}, FloatList({3})));
}

TEST(Arithmetic, Atan2TakesYFirst) {
  EXPECT_TRUE(
      Computes("Atan2", {FloatList({1, 0}), FloatList({0, -1})}, FloatList({kPi / 2, kPi})));
}

TEST(Logic, Compares) {
  const OpInputs inputs = {FloatList({1, 2, 3, kNaN}), FloatList({2})};
  EXPECT_TRUE(Computes("Equal", inputs, ListOf(kBool, {0, 1, 0, 0})));
  EXPECT_TRUE(Computes("Less", inputs, ListOf(kBool, {1, 0, 0, 0})));
  EXPECT_TRUE(Computes("LessOrEqual", inputs, ListOf(kBool, {1, 1, 0, 0})));
  EXPECT_TRUE(Computes("Greater", inputs, ListOf(kBool, {0, 0, 1, 0})));
  EXPECT_TRUE(Computes("GreaterOrEqual", inputs, ListOf(kBool, {0, 1, 1, 0})));
  // Neither a double nor, for the second, an int64 would order these.
  EXPECT_TRUE(Computes("Less",
                       {Tensor::OfInts({kHighestInt64 - 1}), Tensor::OfInts({kHighestInt64})},
                       ListOf(kBool, {1})));
  EXPECT_TRUE(Computes("Less", {ListOf(kU64, {1}), ListOf(kU64, {0x1p63})}, ListOf(kBool, {1})));
}

TEST(Logic, CombinesTruthsAndBits) {
  const OpInputs truths = {ListOf(kBool, {0, 0, 1, 1}), ListOf(kBool, {0, 1, 0, 1})};
  EXPECT_TRUE(Computes("And", truths, ListOf(kBool, {0, 0, 0, 1})));
  EXPECT_TRUE(Computes("Or", truths, ListOf(kBool, {0, 1, 1, 1})));
  EXPECT_TRUE(Computes("Xor", truths, ListOf(kBool, {0, 1, 1, 0})));
  EXPECT_TRUE(Computes("Not", {truths[1]}, ListOf(kBool, {1, 0, 1, 0})));
  const OpInputs bits = {ListOf(kI8, {12, -1}), ListOf(kI8, {10})};
  EXPECT_TRUE(Computes("BitwiseAnd", bits, ListOf(kI8, {8, 10})));
  EXPECT_TRUE(Computes("BitwiseOr", bits, ListOf(kI8, {14, -1})));
  EXPECT_TRUE(Computes("BitwiseXor", bits, ListOf(kI8, {6, -11})));
}

TEST(Logic, ShiftsByAnyDistance) {
  const OpInputs inputs = {ListOf(kU8, {130}), ListOf(kU8, {1, 8, 200})};
  EXPECT_TRUE(Computes("BitShift", inputs, ListOf(kU8, {4, 0, 0}), {{"direction", "LEFT"}}));
  EXPECT_TRUE(Computes("BitShift", inputs, ListOf(kU8, {65, 0, 0}), {{"direction", "RIGHT"}}));
  EXPECT_TRUE(Computes("BitShift", {ListOf(kI32, {-8}), ListOf(kI32, {1, 99, -1})},
                       ListOf(kI32, {-4, -1, -8}), {{"direction", "RIGHT"}}));
  EXPECT_TRUE(FailsWith(RunOp("BitShift", inputs), "direction"));
  EXPECT_TRUE(FailsWith(RunOp("BitShift", inputs, {{"direction", "UP"}}), "LEFT, RIGHT"));
}

TEST(Logic, WhereBroadcastsAllThreeInputs) {
  EXPECT_TRUE(Computes(
      "Where",
      {TensorOf(kBool, {2, 1}, {1, 0}), Tensor::OfInts({1, kHighestInt64}), Int64s({}, {7})},
      Int64s({2, 2}, {1, kHighestInt64, 7, 7})));
}

TEST(Clip, TakesEitherBoundOrNone) {
  const Tensor x = FloatList({-kInf, 0.5, 3, kNaN});
  const Tensor zero = Floats({}, {0});
  const Tensor one = Floats({1}, {1});
  EXPECT_TRUE(Computes("Clip", {x}, x));
  EXPECT_TRUE(Computes("Clip", {x, zero}, FloatList({0, 0.5, 3, kNaN})));
  EXPECT_TRUE(Computes("Clip", {x, std::nullopt, one}, FloatList({-kInf, 0.5, 1, kNaN})));
  EXPECT_TRUE(Computes("Clip", {x, one, zero}, FloatList({0, 0, 0, kNaN})));
  EXPECT_TRUE(Computes("Clip", {ListOf(kI8, {-9, 9}), ListOf(kI8, {-1})}, ListOf(kI8, {-1, 9})));
  EXPECT_TRUE(FailsWith(RunOp("Clip", {x, x}), "one number"));
}

TEST(PRelu, StretchesOnlyTheSlope) {
  const Tensor x = Floats({2, 2}, {-2, 2, -2, 2});
  EXPECT_TRUE(Computes("PRelu", {x, Floats({2, 1}, {0.5, 3})}, Floats({2, 2}, {-1, 2, -6, 2})));
  EXPECT_TRUE(FailsWith(RunOp("PRelu", {FloatList({1}), x}), "the slope"));
}

Attributes CastTo(DataType type) { return {{"to", static_cast<int64_t>(type)}}; }

TEST(Cast, TruncatesWrapsAndRounds) {
  EXPECT_TRUE(
      Computes("Cast", {FloatList({-1.9, 1.9, kNaN})}, ListOf(kI32, {-1, 1, 0}), CastTo(kI32)));
  EXPECT_TRUE(
      Computes("Cast", {FloatList({0, 0.1, kNaN})}, ListOf(kBool, {0, 1, 1}), CastTo(kBool)));
  EXPECT_TRUE(Computes("Cast", {ListOf(kI16, {200, -1})}, ListOf(kI8, {-56, -1}), CastTo(kI8)));
  EXPECT_TRUE(Computes("Cast", {FloatList({2049, 1e6})}, ListOf(kF16, {2048, kInf}), CastTo(kF16)));
  const absl::StatusOr<Tensor> to_string = RunOp("Cast", {FloatList({1})}, {{"to", 8}});
  EXPECT_TRUE(FailsWith(to_string, "element type 8"));
}

TEST(Cast, WidensEveryHalfExactly) {
  constexpr int64_t kHalves = 1 << 16;
  Tensor halves = Tensor::Allocate(kF16, {kHalves});
  std::iota(halves.mutable_data<uint16_t>(), halves.mutable_data<uint16_t>() + kHalves, 0);
  const Tensor floats = Must(RunOp("Cast", {halves}, CastTo(kF32)));
  for (int64_t bits = 0; bits < kHalves; ++bits) {
    ASSERT_EQ(floats.data<uint32_t>()[bits], std::bit_cast<uint32_t>(HalfToFloat(bits))) << bits;
  }
}

}  // namespace
}  // namespace strop
