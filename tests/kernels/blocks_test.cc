// Block-quantized weights: worked values, and the extremes that narrow accumulators must survive.
#include "schema/ops/quantized/blocks.h"

#include <cmath>

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

Tensor PackedBytes(DimSpan dims, const std::vector<double>& bytes) {
  return TensorOf(DataType::kU8, dims, bytes);
}

TEST(BlockDequantize, ReadsTheLowBitsFirst) {
  const auto row = [](BlockFormat format, std::optional<Tensor> zero_points = {}) {
    format.block_size = 2;
    format.depth = 3;
    return Must(RunOp("BlockDequantize",
                      {{},
                       PackedBytes({1, 3}, {0xF1, 0x08, 0x7F}),
                       {},
                       {},
                       Floats({1, 2}, {2, 10}),
                       std::move(zero_points)},
                      AttributesOf(BlockDequantizeParams{format})));
  };
  EXPECT_EQ(row({.bits = 4}), Floats({1, 3}, {-14, 14, 0}));
  EXPECT_EQ(row({.bits = 4}, PackedBytes({1, 2}, {1, 3})), Floats({1, 3}, {0, 28, 50}));
  EXPECT_EQ(row({.bits = 4, .is_signed = true}), Floats({1, 3}, {2, -2, -80}));
  EXPECT_EQ(row({.bits = 2}), Floats({1, 3}, {-2, -4, 10}));
  EXPECT_EQ(row({.bits = 8, .is_signed = true}), Floats({1, 3}, {-30, 16, 1270}));
}

TEST(BlockMatMul, RoundsItsInputAsItIsTold) {
  // The weights are 0, 1, 0, 1.
  const auto product = [](InputQuantization rounding, const std::vector<float>& x) {
    const BlockMatMulParams params{{.bits = 4, .block_size = 2, .depth = 4}, rounding};
    return Must(RunOp("BlockMatMul",
                      {FloatList(x),
                       PackedBytes({1, 2}, {0x98, 0x98}),
                       {},
                       {},
                       Floats({1, 2}, {1, 1})},
                      AttributesOf(params)))
        .data<float>()[0];
  };
  using enum InputQuantization;
  EXPECT_EQ(product(kNone, {254, 3.25, 127, 2.5}), 5.75);
  EXPECT_EQ(product(kBlocks, {254, 3.25, 127, 2.5}), 4 + 2);
  EXPECT_EQ(product(kRows, {254, 3.25, 127, 0.75}), 4 + 0);
  EXPECT_EQ(product(kRowsAsymmetric, {254, 3.25, -1, 0.75}), 3 + 1);
  EXPECT_EQ(product(kBlocks, {0, 0, 0, 0}), 0);
  EXPECT_TRUE(std::isnan(product(kBlocks, {HUGE_VALF, 1, 1, 1})));
}

// The input's two halves of each k-group, or of each word, are at opposite ends or at the same one.
Tensor ExtremeRows(int64_t rows, int64_t depth, int pattern) {
  std::vector<float> x(rows * depth);
  for (size_t i = 0; i < x.size(); ++i) x[i] = (pattern >> i % 8 & 1) != 0 ? 1 : -1;
  return Floats({rows, depth}, x);
}

TEST(SimdBlockMatMul, IsExactAtTheEndsOfBothRanges) {
  constexpr int64_t kDepth = 512;
  for (int i = 0; i < 16; ++i) {
    const int64_t bits = i % 2 == 0 ? 4 : 8;
    const BlockMatMulParams params{
        {.bits = bits, .block_size = i / 2 % 2 == 0 ? 32 : kDepth, .depth = kDepth},
        i / 4 % 2 == 0 || bits == 8 ? InputQuantization::kBlocks
                                    : InputQuantization::kRowsAsymmetric};
    const int64_t row_bytes = kDepth * bits / 8;
    std::vector<double> weights;
    for (const int byte : {0x00, 0xFF, 0x0F, 0xF0}) weights.insert(weights.end(), row_bytes, byte);
    const Dims per_block = {4, params.format.blocks()};
    for (const int pattern : {0x00, 0xFF, 0x0F, 0x55, 0x33}) {
      const OpInputs inputs = {ExtremeRows(i < 8 ? 1 : 9, kDepth, pattern),
                               PackedBytes({4, row_bytes}, weights),
                               {},
                               {},
                               Floats(per_block, std::vector<float>(ElementCount(per_block), 1))};
      const Problem problem = ProblemOn("BlockMatMul", inputs, AttributesOf(params));
      const auto simd = QuickestKernel(problem, Backend::kSimd, HostTarget());
      if (!HasBackend(Backend::kSimd)) GTEST_SKIP();
      std::vector<Tensor> tensors;
      for (const auto& input : inputs) tensors.push_back(input.value_or(Tensor()));
      // An overflow would move a sum by 65,536 steps, which is over 250.
      const std::vector<double> actual =
          Must(Evaluate(*Must(simd).def, problem, tensors))[0].ToDoubles();
      const std::vector<double> expected =
          Must(RunOp("BlockMatMul", inputs, AttributesOf(params))).ToDoubles();
      for (size_t j = 0; j < actual.size(); ++j) {
        ASSERT_NEAR(actual[j], expected[j], 0.05) << i << ", pattern " << pattern << ", at " << j;
      }
    }
  }
}

}  // namespace
}  // namespace strop
