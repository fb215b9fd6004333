// The integer operators' reference kernels, against values that are worked out by hand.
#include <cmath>
#include <limits>

#include "schema/ops/quantized/quantized.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using enum DataType;

Tensor RowOf(DataType type, const std::vector<double>& values) {
  return TensorOf(type, {std::ssize(values)}, values);
}

Tensor FilledWith(DataType type, const Dims& dims, double value) {
  return TensorOf(type, dims, std::vector(ElementCount(dims), value));
}

Attributes RequantizedBy(Requantization requantization, Attributes attrs = {},
                         bool has_residual = false) {
  requantization.has_sum = has_residual;
  return AttributesOf(requantization, std::move(attrs));
}

// Through a MatMul with no terms but its bias.
Tensor RequantizedSums(const std::vector<double>& accumulators,
                       const Requantization& requantization,
                       const std::optional<Tensor>& residual = {}) {
  return Must(RunOp("QuantizedMatMul",
                    {RowOf(kI8, {0}), FilledWith(kI8, {1, std::ssize(accumulators)}, 0),
                     RowOf(kI32, accumulators), residual},
                    RequantizedBy(requantization, {}, residual.has_value())));
}

TEST(QuantizedReference, QuantizingSendsTiesToEvenBeforeTheZeroPointAndSaturates) {
  const float inf = std::numeric_limits<float>::infinity();
  const Tensor x = Floats({10}, {-1.25, -0.75, 0.25, 0.75, std::nextafter(0.25F, 1.0F),
                                 std::nextafter(0.75F, 0.0F), 1e10, -inf, inf, std::nanf("")});
  EXPECT_EQ(Must(RunOp("QuantizeLinear", {x, Tensor::Scalar(kF32, 0.5), Tensor::Scalar(kU8, 11)})),
            RowOf(kU8, {9, 9, 11, 13, 12, 12, 255, 0, 255, 11}));
}

TEST(QuantizedReference, QuantizingDividesAndDoesNotMultiplyByAReciprocal) {
  // 45.5 / 7 is the tie 6.5, but 45.5 times the float32 nearest to 1/7 is 6.5000005.
  EXPECT_EQ(Must(RunOp("QuantizeLinear", {RowOf(kF32, {45.5}), RowOf(kF32, {7}), RowOf(kI8, {0})})),
            RowOf(kI8, {6}));
}

TEST(QuantizedReference, DequantizingBroadcastsItsParameters) {
  EXPECT_EQ(Must(RunOp("DequantizeLinear",
                       {TensorOf(kI8, {2, 2}, {-128, 127, -128, 127}), Floats({2, 1}, {0.5, 2}),
                        TensorOf(kI8, {2, 1}, {127, -128})})),
            Floats({2, 2}, {-127.5, 0, 0, 510}));
}

TEST(QuantizedReference, SumsOfExtremeBytesAreExact) {
  const Attributes sums = RequantizedBy({.output = Saturation::Of(kI32)});
  for (const double weight : {127, -128}) {
    EXPECT_EQ(Must(RunOp("QuantizedMatMul",
                         {FilledWith(kU8, {1001}, 255), FilledWith(kI8, {1001, 1}, weight)}, sums)),
              RowOf(kI32, {1001 * 255 * weight}));
  }
}

TEST(QuantizedReference, RequantizingRoundsOnceWithTiesToEven) {
  EXPECT_EQ(
      RequantizedSums({-10, -6, -2, 1, 2, 3, 5, 10, 900, -900}, {{0.25}, {kI8, 1, -100, 100}}),
      RowOf(kI8, {-1, -1, 1, 1, 1, 2, 2, 3, 100, -100}));
}

TEST(QuantizedReference, RequantizingIsInFloat32NearTies) {
  // 25 * 0.1F is 2.50000004, which float32 makes a tie; the next multiplier up passes it.
  const Saturation bytes = Saturation::Of(kI8);
  EXPECT_EQ(RequantizedSums({25, 25}, {{0.1F, std::nextafter(0.1F, 1.0F)}, bytes}),
            RowOf(kI8, {2, 3}));
  // The accumulator is rounded first: at 2^24 float32 has no odd numbers.
  EXPECT_EQ(RequantizedSums({0x1p24 + 1, 0x1p24 + 2}, {{0x1p-25F}, bytes}), RowOf(kI8, {0, 1}));
}

TEST(QuantizedReference, ResidualJoinsBeforeOrAfterRounding) {
  Requantization requantization{.multipliers = {0.25},
                                .output = Saturation::Of(kI8),
                                .sum = {{0, 10}, {1, 0.25}, Saturation::Of(kU8, 5)}};
  const Tensor residual = RowOf(kU8, {12, 11});
  EXPECT_EQ(RequantizedSums({2, 1000}, requantization, residual), RowOf(kU8, {5, 132}));
  requantization.rounds_before_sum = false;
  EXPECT_EQ(RequantizedSums({2, 1000}, requantization, residual), RowOf(kU8, {6, 255}));
}

TEST(QuantizedReference, ConvolutionsPadWithTheZeroPoint) {
  // Without their zero points, x is 1 2 3, and the two filters are 1 2 and -1 0.
  const auto run = [](const char* op, const Dims& filters, Attributes attrs) {
    return Must(
        RunOp(op,
              {TensorOf(kU8, {1, 1, 3}, {101, 102, 103}), TensorOf(kU8, filters, {11, 12, 19, 20}),
               RowOf(kI32, {100, 0}), std::nullopt, RowOf(kU8, {100}), RowOf(kU8, {10, 20})},
              RequantizedBy({.output = Saturation::Of(kI32)}, std::move(attrs))));
  };
  EXPECT_EQ(run("QuantizedConv", {2, 1, 2}, {{"pads", Dims{1, 1}}}),
            TensorOf(kI32, {1, 2, 4}, {102, 105, 108, 103, 0, -1, -2, -3}));
  EXPECT_EQ(run("QuantizedConvTranspose", {1, 2, 2}, {}),
            TensorOf(kI32, {1, 2, 4}, {101, 104, 107, 106, -1, -2, -3, 0}));
}

TEST(QuantizedReference, WideInputsAreSummedIn64Bits) {
  EXPECT_EQ(Must(RunOp("QuantizedMatMul",
                       {FilledWith(kI16, {2048}, -32768), FilledWith(kI8, {2048, 1}, -128)},
                       RequantizedBy({{0x1p-20F}, Saturation::Of(kI16)}))),
            RowOf(kI16, {8192}));
}

TEST(QuantizedReference, AddRoundsEachProductBeforeTheSum) {
  // 25 * 0.1F rounds to 2.5, so the sum is the tie 0.5. Fused, it would be 0.50000004.
  const QuantizedPair pair{{3, 100}, {0.1F, -1}, Saturation::Of(kI8, 1)};
  EXPECT_EQ(Must(RunOp("QuantizedAdd", {RowOf(kI8, {28, 38, -128}), RowOf(kU8, {102, 102, 255})},
                       AttributesOf(pair))),
            RowOf(kI8, {1, 3, -128}));
}

TEST(QuantizedReference, MulIsExactBeforeScaling) {
  const QuantizedPair pair{{1, -128}, {0.25, 0}, Saturation::Of(kU8, 100)};
  EXPECT_EQ(Must(RunOp("QuantizedMul", {RowOf(kI8, {6, 8, -4, 127}), RowOf(kI8, {-126})},
                       AttributesOf(pair))),
            RowOf(kU8, {102, 104, 98, 163}));
}

TEST(QuantizedReference, AveragesCountPaddingOnlyIfAsked) {
  const Tensor x = TensorOf(kU8, {1, 1, 3}, {15, 10, 17});
  const auto run = [&](const char* op, Attributes attrs) {
    attrs = AttributesOf(QuantizedAverage{10, 1, Saturation::Of(kI8, -1)}, std::move(attrs));
    return Must(RunOp(op, {x}, attrs)).ToInts();
  };
  using Numbers = std::vector<int64_t>;
  Attributes window = {{"kernel_shape", Dims{2}}, {"pads", Dims{1, 0}}};
  EXPECT_EQ(run("QuantizedAveragePool", window), (Numbers{4, 1, 3}));
  window.Set("count_include_pad", 1);
  EXPECT_EQ(run("QuantizedAveragePool", window), (Numbers{1, 1, 3}));
  EXPECT_EQ(run("QuantizedReduceMean", {}), Numbers{3});
  EXPECT_EQ(run("QuantizedReduceSum", {}), Numbers{11});
}

TEST(QuantizedReference, SoftmaxWeighsByDistanceFromTheLargest) {
  std::vector<double> table(256);
  table[0] = 5;
  table[1] = 2;
  table[255] = 1;
  Attributes attrs = {{"table", RowOf(kI32, table)}, {"multiplier", 256.0F}};
  attrs.Set("output", AttributeCodec<Saturation>::Encode(Saturation::Of(kI8, -128)));
  EXPECT_EQ(
      Must(RunOp("QuantizedSoftmax", {TensorOf(kI8, {2, 3}, {126, 127, -128, 0, -9, -9})}, attrs)),
      TensorOf(kI8, {2, 3}, {-64, 32, -96, 127, -128, -128}));
}

TEST(QuantizedReference, LookupReadsBitsAsUnsigned) {
  std::vector<double> table(256);
  for (int i = 0; i < 256; ++i) table[i] = 2 * i;
  const Attributes attrs = {{"table", RowOf(kI16, table)}, {"function", "Mul"}};
  EXPECT_EQ(Must(RunOp("Lookup", {RowOf(kI8, {0, 127, -128, -1})}, attrs)),
            RowOf(kI16, {0, 254, 256, 510}));
  EXPECT_TRUE(FailsWith(RunOp("Lookup", {RowOf(kI16, {0})}, attrs), "its table"));
}

TEST(QuantizedReference, ParametersThatNoKernelCouldUseAreRefused) {
  const OpInputs inputs = {FilledWith(kI8, {2}, 1), FilledWith(kI8, {2, 3}, 1)};
  const auto run = [&](const Requantization& requantization) {
    return RunOp("QuantizedMatMul", inputs, RequantizedBy(requantization));
  };
  EXPECT_TRUE(FailsWith(run({{1, 1}, Saturation::Of(kI8)}), "each of 3 channels"));
  EXPECT_TRUE(FailsWith(run({{std::nanf("")}, Saturation::Of(kI8)}), "multiplier"));
  EXPECT_TRUE(FailsWith(run({{1}, Saturation::Of(kI8, 200)}), "outside int8"));
}

}  // namespace
}  // namespace strop
