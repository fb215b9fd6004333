// The simd GEMMs and depthwise convolutions at each size that has code of its own, in every type
// that this CPU has them for. The numbers are small and whole, so results must be exact.
#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"

#include "kernels/copy/layout_conversion.h"
#include "kernels/evaluate.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/registry.h"
#include "schema/graph/print.h"
#include "schema/ops/quantized/quantized.h"
#include "tests/kernels/fenced_run.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

class SimdProducts : public testing::TestWithParam<DataType> {
 protected:
  void SetUp() override {
    const Features needed = type() == DataType::kF16    ? feature::kNeonFp16
                            : type() == DataType::kBF16 ? feature::kNeonBf16
                                                        : 0;
    if (!simd::HasMicrokernels() || !HostTarget().Has(needed)) GTEST_SKIP() << "not on this CPU";
  }

  static DataType type() { return GetParam(); }
  static std::string Op(absl::string_view name) {
    return absl::StrCat(IsFloat(type()) ? "" : "Quantized", name);
  }
  static Tensor Filled(DataType type, const Dims& dims, double value) {
    return TensorOf(type, dims, std::vector(ElementCount(dims), value));
  }

  Tensor AnyTensor(const Dims& dims) {
    if (IsFloat(type())) {
      return TensorOf(type(), dims, random_.Uniform(dims, -2, 2, DataType::kI32).ToDoubles());
    }
    const Saturation range = Saturation::Of(type());
    return random_.Uniform(dims, range.min, range.max, type());
  }

  // With any bias, residual, activation or requantization.
  Sample AnyProduct(const Dims& input, const Dims& weights, const Dims& output, int64_t channels) {
    Sample sample{.inputs = {AnyTensor(input), AnyTensor(weights), std::nullopt, std::nullopt},
                  .constants = {kWeightsInput, kBiasInput}};
    const bool has_residual = random_.Chance(0.25);
    if (has_residual) sample.inputs[kResidualInput] = AnyTensor(output);
    if (IsFloat(type())) {
      if (random_.Chance(0.8)) sample.inputs[kBiasInput] = AnyTensor({channels});
      using enum Activation::Kind;
      const auto kind = random_.Pick<Activation::Kind>({kNone, kRelu, kClip, kLeakyRelu});
      sample.attrs = AttributesOf(Activation{kind, 0.5F, 6});
      return sample;
    }
    sample.inputs[kBiasInput] = random_.Uniform({channels}, -2e3, 2e3, DataType::kI32);
    sample.inputs.emplace_back(AnyTensor({}));
    const double middle = type() == DataType::kU8 ? 128 : 0;
    sample.inputs.emplace_back(random_.Chance(0.7) ? Filled(type(), {1}, middle)
                                                   : AnyTensor({random_.Chance() ? channels : 1}));
    sample.constants = {kWeightsInput, kBiasInput, kInputZeroPointInput, kWeightZeroPointInput};
    sample.attrs = AttributesOf(AnyRequantization(channels, has_residual));
    return sample;
  }

  Requantization AnyRequantization(int64_t channels, bool has_residual) {
    if (!has_residual && random_.Chance(0.1)) return Requantization::None();
    const auto any_saturation = [&] {
      const DataType other = type() == DataType::kU8 ? DataType::kI8 : DataType::kU8;
      Saturation saturation = Saturation::Of(random_.Chance(0.8) ? type() : other);
      saturation.zero_point = static_cast<int32_t>(random_.Int(saturation.min, saturation.max));
      if (random_.Chance(0.2)) saturation.min = saturation.zero_point;
      return saturation;
    };
    Requantization steps{.output = any_saturation(), .has_sum = has_residual};
    // A half makes many ties. With the largest, results are far past 16 bits.
    const auto largest = random_.Pick<float>({0x1p-8F, 0x1p-8F, 0x1p-6F, 0.5F, 1000});
    for (int64_t i = 0; i < channels; ++i) {
      steps.multipliers.push_back(random_.Pick<float>({largest, 0x1p-8F, 0.003F}));
    }
    steps.sum = {{steps.output.zero_point, 3}, {0.5F, -0.25F}, any_saturation()};
    steps.rounds_before_sum = random_.Chance();
    return steps;
  }

  // Returns false if the kernel declines.
  bool ExpectExact(const std::string& op, absl::string_view variant, const Sample& sample) {
    Graph graph;
    const Problem plain = Problem::Of(AddSampleNode(graph, op, sample));
    Problem problem = plain;
    if (plain.output().rank() == 4) {
      for (size_t i = 0; i < problem.inputs.size(); ++i) {
        if (!problem.has_input(i) || !problem.op->IsDataInput(i)) continue;
        problem.inputs[i].layout = Layout::ChannelsLast(4);
      }
      problem.outputs[0].layout = Layout::ChannelsLast(4);
    }
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < plain.inputs.size(); ++i) {
      inputs.push_back(sample.inputs[i].value_or(Tensor()));
    }
    for (const KernelDef& kernel : KernelsFor(plain.op->id)) {
      if (kernel.backend != Backend::kSimd || !absl::StartsWith(kernel.variant, variant) ||
          !kernel.Estimate(problem, HostTarget()).ok()) {
        continue;
      }
      const Tensor expected = Must(Evaluate(*ReferenceKernel(kernel.op), plain, inputs)).front();
      const Fencing fencing{.at_start = random_.Chance(), .in_place = random_.Chance()};
      EXPECT_TRUE(Near(Must(RunFenced(kernel, problem, inputs, fencing)).front(),
                       LaidOut(expected, problem.output().layout), 0))
          << kernel.Name() << "\n"
          << ToString(graph);
      return true;
    }
    return false;
  }

  Random random_{7};
};

TEST_P(SimdProducts, EveryTileIsExact) {
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 14, 47}) {
    for (const int64_t n : {3, 4, 7, 8, 11, 12, 16, 23, 24, 32, 45, 93}) {
      const int64_t k = random_.Int(1, 37);
      ASSERT_TRUE(ExpectExact(Op("MatMul"), "direct", AnyProduct({m, k}, {k, n}, {m, n}, n)));
      ASSERT_FALSE(HasFailure());
    }
  }
}

// Long lines have tiles of their own, and a few columns get several lanes each.
TEST_P(SimdProducts, LongLinesOfFewChannelsAreExact) {
  for (const int64_t out : {1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 48, 64}) {
    for (const int64_t side : {1, 1, 3}) {
      const auto in = side == 1 ? random_.Pick<int64_t>({8, 17, 70}) : random_.Int(3, 7);
      const int64_t groups = random_.Chance(0.8) ? 1 : 2;
      const int64_t width = random_.Int(33, 56);
      const int64_t pad = side / 2;
      Sample sample = AnyProduct({1, groups * in, 3, width}, {groups * out, in, side, side},
                                 {1, groups * out, 3, width}, groups * out);
      sample.attrs.Set("pads", Dims(4, pad));
      sample.attrs.Set("group", groups);
      ASSERT_TRUE(ExpectExact(Op("Conv"), "direct", sample));
      ASSERT_FALSE(HasFailure());
    }
  }
}

// The phases of a transposed convolution take turns, each with its own number of blocks.
TEST_P(SimdProducts, TransposedPhasesCoverALargeImage) {
  for (const int64_t out : {1, 8, 20}) {
    Sample sample = AnyProduct({1, 16, 21, 45}, {16, out, 3, 3}, {1, out, 43, 91}, out);
    sample.attrs.Set("strides", Dims{2, 2});
    ASSERT_TRUE(ExpectExact(Op("ConvTranspose"), "direct", sample));
  }
}

// Weights too large for the cache are read several panels at a time.
TEST_P(SimdProducts, OneRowOfManyPanelsIsExact) {
  if (type() != DataType::kF32) GTEST_SKIP() << "sums this long are exact only in float32";
  for (const int64_t n : {64, 80, 131, 256, 333, 600}) {
    const int64_t k = 40000 / n + random_.Int(0, 20);
    ASSERT_TRUE(ExpectExact("MatMul", "direct", AnyProduct({1, k}, {k, n}, {1, n}, n)));
    const int64_t in = k / 6 + 1;
    ASSERT_TRUE(
        ExpectExact("Conv", "direct", AnyProduct({1, in, 2, 3}, {n, in, 2, 3}, {1, n, 1, 1}, n)));
  }
}

TEST_P(SimdProducts, TilesCrossTheEndsOfLines) {
  for (int64_t width = 1; width <= 18; ++width) {
    const auto in = random_.Pick<int64_t>({1, 3, 4, 6});
    const auto out = random_.Pick<int64_t>({5, 8, 12, 16});
    const int64_t groups = random_.Int(1, 2);
    Sample sample = AnyProduct({1, groups * in, 3, width}, {groups * out, in, 2, 3},
                               {1, groups * out, 3, width}, groups * out);
    sample.attrs.Set("pads", Dims{1, 1, 0, 1});
    sample.attrs.Set("group", groups);
    ASSERT_TRUE(ExpectExact(Op("Conv"), "direct", sample));
  }
}

// Two such products overflow 16 bits, and a sum of halves stops growing at 2,048 of them.
TEST_P(SimdProducts, LongSumsOfExtremeNumbersAreExact) {
  const double extreme = IsFloat(type()) ? 1 : Saturation::Of(type()).min;
  for (const Dims& window : {Dims{4096, 1, 1}, Dims{100, 6, 5}}) {
    Sample sample{.inputs = {Filled(type(), {1, window[0], window[1], window[2] + 6}, extreme),
                             Filled(type(), {9, window[0], window[1], window[2]}, extreme)},
                  .constants = {kWeightsInput}};
    if (!IsFloat(type())) {
      sample.inputs.resize(kWeightZeroPointInput);
      sample.inputs.emplace_back(Filled(type(), {1}, extreme + 128));
      sample.inputs[kInputZeroPointInput] = Filled(type(), {}, extreme + 128);
      sample.constants.push_back(kWeightZeroPointInput);
      sample.attrs = AttributesOf(Requantization::None());
    }
    EXPECT_TRUE(ExpectExact(Op("Conv"), "direct", sample));
  }
}

TEST_P(SimdProducts, DepthwiseWindowsAreExactAtEveryEdge) {
  if (type() == DataType::kBF16) GTEST_SKIP() << "it has no depthwise kernel";
  for (int round = 0; round < 240; ++round) {
    const auto side = random_.Pick<int64_t>({3, 3, 3, 3, 5, 5, 2, 7});
    const int64_t stride = random_.Int(1, 2);
    const Dims strides = {random_.Chance(0.9) ? stride : 3 - stride, stride};
    const int64_t dilation = random_.Chance(0.2) ? random_.Int(2, 4) : 1;
    const int64_t span = (side - 1) * dilation + 1;
    Dims pads = random_.Sizes(4, 0, random_.Chance(0.8) ? span / 2 : span);
    // A few lines are too long for one pass.
    const bool is_long = round % 15 == 0;
    // A few images have too many lines for one call.
    const bool is_tall = round % 30 == 1;
    const int64_t channels = is_long ? random_.Pick<int64_t>({64, 256})
                                     : random_.Pick<int64_t>({8, 11, 16, 24, 43, 81, 112});
    const auto size = [&](int axis, int64_t more) {
      return std::max<int64_t>(span - pads[axis] - pads[axis + 2], 1) + more;
    };
    const Dims input = {random_.Chance(0.8) ? 1 : 2, channels,
                        size(0, random_.Int(0, is_tall ? 40 : 5)),
                        size(1, is_long ? 9000 / channels : random_.Int(0, 9))};
    const auto outputs = [&](int axis) {
      return (input[axis + 2] + pads[axis] + pads[axis + 2] - span) / strides[axis] + 1;
    };
    Sample sample = AnyProduct(input, {channels, 1, side, side},
                               {input[0], channels, outputs(0), outputs(1)}, channels);
    sample.attrs.Set("group", channels);
    sample.attrs.Set("pads", pads);
    sample.attrs.Set("strides", strides);
    sample.attrs.Set("dilations", Dims{dilation, dilation});
    ASSERT_TRUE(ExpectExact(Op("Conv"), "depthwise", sample));
    ASSERT_FALSE(HasFailure());
  }
}

// The output of a float convolution by the simd kernel of that variant, with channels last.
std::vector<double> Convolved(absl::string_view variant, const Sample& sample) {
  Graph graph;
  Problem problem = Problem::Of(AddSampleNode(graph, "Conv", sample));
  problem.inputs[0].layout = problem.outputs[0].layout = Layout::ChannelsLast(4);
  const absl::Span<const KernelDef> kernels = KernelsFor(problem.op->id);
  const KernelDef& kernel = *std::ranges::find_if(kernels, [&](const KernelDef& each) {
    return each.backend == Backend::kSimd && each.variant == variant;
  });
  const std::vector<Tensor> inputs = {*sample.inputs[0], *sample.inputs[1]};
  return Must(RunFenced(kernel, problem, inputs, {})).front().ToDoubles();
}

// Lines are computed one to four at a time, and a band may have any number of them.
TEST(FloatProducts, DepthwiseLinesRoundAlikeInAnyNumber_simd) {
  if (!simd::HasMicrokernels()) GTEST_SKIP() << "not on this CPU";
  constexpr int64_t kChannels = 24;
  constexpr int64_t kWidth = 9;
  Random random(5);
  for (const int64_t side : {3, 5}) {
    const Tensor weights = random.Uniform({kChannels, 1, side, side});
    const std::vector<double> pixels = random.Uniform({side + 7, kWidth, kChannels}).ToDoubles();
    const auto first_lines = [&](int64_t lines) {
      const int64_t area = (side + lines - 1) * kWidth;
      std::vector<double> planes(kChannels * area);
      for (size_t i = 0; i < planes.size(); ++i)
        planes[i] = pixels[i % area * kChannels + i / area];
      return Convolved(
          "depthwise",
          {.inputs = {TensorOf(DataType::kF32, {1, kChannels, area / kWidth, kWidth}, planes),
                      weights},
           .attrs = {{"group", kChannels}},
           .constants = {kWeightsInput}});
    };
    const std::vector<double> all = first_lines(8);
    for (const int64_t lines : {1, 2, 3, 7}) {
      const std::vector<double> some = first_lines(lines);
      EXPECT_TRUE(std::equal(some.begin(), some.end(), all.begin())) << side << " " << lines;
    }
  }
}

// An odd k ends with a step that overlaps the one before, whose weights of zero must not meet it.
TEST(FloatProducts, AnInfiniteInputOfFewColumnsGivesNoNan_simd) {
  if (!simd::HasMicrokernels()) GTEST_SKIP() << "not on this CPU";
  constexpr int64_t kDepth = 37;
  for (const int64_t columns : {1, 2, 3, 4, 8, 12, 24, 40}) {
    const Dims weights = {columns, kDepth, 1, 1};
    const Dims input = {1, kDepth, 1, 69};
    const std::vector<double> results = Convolved(
        "direct", {.inputs = {TensorOf(DataType::kF32, input,
                                       std::vector<double>(ElementCount(input), INFINITY)),
                              TensorOf(DataType::kF32, weights,
                                       std::vector<double>(ElementCount(weights), 1))},
                   .constants = {kWeightsInput}});
    EXPECT_EQ(std::ranges::count(results, INFINITY), 69 * columns) << columns;
  }
}

// Each addition rounds by about 2^-12 of the sum so far. Over the 256 terms that are summed in f16
// that comes to about 2^-8.5 of a result, and over all 4,096 it would be four times as much.
TEST(HalfProducts, RoundingErrorsDoNotGrowWithLongSums_simd) {
  if (!HostTarget().Has(feature::kNeonFp16)) GTEST_SKIP() << "not on this CPU";
  Random random(3);
  const auto halves = [&](const Dims& dims) {
    return TensorOf(DataType::kF16, dims, random.Uniform(dims).ToDoubles());
  };
  const std::vector<Tensor> inputs = {halves({6, 4096}), halves({4096, 40})};
  Graph graph;
  const Problem problem =
      Problem::Of(AddSampleNode(graph, "MatMul", {.inputs = {inputs[0], inputs[1]}}));
  const absl::Span<const KernelDef> kernels = KernelsFor(problem.op->id);
  const KernelDef& kernel = *std::ranges::find(kernels, "direct_f16", &KernelDef::variant);
  const auto actual = Must(RunFenced(kernel, problem, inputs, {})).front().ToDoubles();
  const auto expected =
      Must(Evaluate(*ReferenceKernel(kernel.op), problem, inputs)).front().ToDoubles();
  double errors = 0;
  double results = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(actual[i] - expected[i], 2);
    results += std::pow(expected[i], 2);
  }
  EXPECT_LT(std::sqrt(errors / results), 0x1p-8);
}

INSTANTIATE_TEST_SUITE_P(Types, SimdProducts,
                         testing::Values(DataType::kF32, DataType::kF16, DataType::kBF16,
                                         DataType::kI8, DataType::kU8),
                         [](const auto& test) {
                           return absl::StrCat("simd_", NameOf(test.param));
                         });

}  // namespace
}  // namespace strop
