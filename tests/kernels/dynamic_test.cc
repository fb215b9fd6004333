// Dynamic quantization: values worked out by hand, and sums at the limits of 16 bits.
#include "schema/ops/quantized/dynamic.h"

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

Tensor SignedBytes(DimSpan dims, const std::vector<double>& values) {
  return TensorOf(DataType::kI8, dims, values);
}

TEST(DynamicQuantizeLinear, SpreadsTheRangeAndZeroOverAByte) {
  const auto y = Must(RunOpWithOutputs(3, "DynamicQuantizeLinear", {FloatList({-10, 1, 3, 500})}));
  EXPECT_EQ(y[0], TensorOf(DataType::kU8, {4}, {0, 5, 7, 255}));
  EXPECT_EQ(y[1], Floats({}, {2}));
  EXPECT_EQ(y[2], TensorOf(DataType::kU8, {}, {5}));
}

TEST(DynamicQuantizedMatMul, RoundsByTheRangeOfAllOrOfEachRow) {
  const auto product = [](const InputRanges& ranges) {
    return Must(RunOp("DynamicQuantizedMatMul",
                      {Floats({2, 2}, {510, 3, 255, 3}), SignedBytes({2, 2}, {1, 0, 0, 4}),
                       FloatList({0, 100}), std::nullopt, FloatList({1, 0.5})},
                      AttributesOf(ranges)));
  };
  EXPECT_EQ(product({}), Floats({2, 2}, {510, 108, 256, 108}));
  EXPECT_EQ(product({.per_item = true}), Floats({2, 2}, {510, 108, 255, 106}));
  EXPECT_TRUE(Near(product({.per_item = true, .symmetric = true}),
                   Floats({2, 2}, {510, 100 + 2 * 510.0F / 127, 255, 100 + 2 * 255.0F / 127})));
}

TEST(DynamicQuantizedMatMul, GivesNanWhereverANanOrAnInfinitySharesTheRange) {
  constexpr float kInfinite = std::numeric_limits<float>::infinity();
  const Tensor y =
      Must(RunOp("DynamicQuantizedMatMul",
                 {Floats({3, 2}, {NAN, 1, 1, -kInfinite, 255, 0}), SignedBytes({2, 1}, {1, 0}),
                  std::nullopt, std::nullopt, FloatList({1})},
                 AttributesOf(InputRanges{.per_item = true})));
  EXPECT_TRUE(Near(y, Floats({3, 1}, {NAN, NAN, 255})));
}

TEST(DynamicQuantizedMatMul, RefusesScalesForOtherChannels) {
  EXPECT_TRUE(FailsWith(
      RunOp("DynamicQuantizedMatMul", {Floats({1, 1}, {1}), SignedBytes({1, 3}, {1, 2, 3}),
                                       std::nullopt, std::nullopt, FloatList({1, 1})}),
      "one for each of 3 channels"));
}

// Inputs of 255 meet equal weights, of every size. So some sums reach the most that 16 bits hold,
// and the next size would pass it.
TEST(DynamicQuantizedMatMul, NeverSaturates_simd) {
  if (!HasBackend(Backend::kSimd)) GTEST_SKIP();
  constexpr int64_t kDepth = 530;
  constexpr int64_t kColumns = 40;
  for (const int64_t rows : {1, 7}) {
    for (int weight = INT8_MIN; weight <= INT8_MAX; ++weight) {
      const Sample sample{.inputs = {Floats({rows, kDepth}, std::vector<float>(rows * kDepth, 255)),
                                     SignedBytes({kDepth, kColumns},
                                                 std::vector<double>(kDepth * kColumns, weight)),
                                     std::nullopt, std::nullopt, FloatList({1})},
                          .constants = {kWeightsInput}};
      Graph graph;
      const Problem problem = Problem::Of(AddSampleNode(graph, "DynamicQuantizedMatMul", sample));
      std::vector<Tensor> inputs;
      for (const auto& input : sample.inputs) inputs.push_back(input.value_or(Tensor()));
      const KernelDef& kernel = *Must(QuickestKernel(problem, Backend::kSimd, HostTarget())).def;
      const auto sum = static_cast<float>(255 * kDepth * weight);
      ASSERT_EQ(Must(Evaluate(kernel, problem, inputs)).front(),
                Floats({rows, kColumns}, std::vector<float>(rows * kColumns, sum)))
          << rows << " rows, weights of " << weight;
    }
  }
}

}  // namespace
}  // namespace strop
