// Winograd convolution along one axis, on the long filters, dilations and lines that the registry's
// samples lack, and where its transforms would give another result than the direct sum.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/parallel.h"
#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/graph/print.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/registry.h"
#include "tests/kernels/fenced_run.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

struct LineLayer {
  int64_t channels = 16;
  int64_t filters = 9;
  int64_t taps = 3;
  int64_t dilation = 1;
  int64_t groups = 1;
  // The batch and the spatial axes. The filter runs along `axis` of the latter.
  Dims sizes = {1, 40};
  int64_t axis = 0;
};

class SimdWinograd1d : public testing::Test {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kSimd)) GTEST_SKIP() << "needs microkernels";
  }

  static const KernelDef& kernel() {
    const absl::Span<const KernelDef> kernels = KernelsFor(op::kConv);
    return *std::ranges::find(kernels, "winograd_1d", &KernelDef::variant);
  }

  // With random padding, a bias and an epilogue.
  static Sample SampleOf(const LineLayer& layer, Random& random) {
    const int64_t rank = std::ssize(layer.sizes) - 1;
    Dims dims = layer.sizes;
    dims.insert(dims.begin() + 1, layer.channels);
    Dims weights(rank + 2, 1);
    weights[0] = layer.filters;
    weights[1] = layer.channels / layer.groups;
    weights[layer.axis + 2] = layer.taps;
    Dims dilations(rank, 1);
    dilations[layer.axis] = layer.dilation;
    const int64_t reach = (layer.taps - 1) * layer.dilation;
    Dims pads(2 * rank, 0);
    pads[layer.axis] = random.Int(0, reach);
    pads[rank + layer.axis] = reach - pads[layer.axis];
    const double scale = 1 / std::sqrt(static_cast<double>(weights[1] * layer.taps));
    Sample sample{.inputs = {random.Uniform(dims), random.Uniform(weights, -scale, scale),
                             random.Uniform({layer.filters})},
                  .attrs = {{"pads", pads}, {"dilations", dilations}, {"group", layer.groups}},
                  .constants = {kWeightsInput}};
    AddRandomEpilogue("Conv", random, sample);
    return sample;
  }

  static Problem WithChannelsLast(Problem problem) {
    const Layout layout = Layout::ChannelsLast(problem.input().rank());
    problem.inputs[0].layout = problem.outputs[0].layout = layout;
    if (problem.has_input(kResidualInput)) problem.inputs[kResidualInput].layout = layout;
    return problem;
  }

  // The reference sums in double precision. The seed picks the threads and the memory.
  static void ExpectAgreement(const Sample& sample, int seed) {
    Graph graph;
    const Problem plain = Problem::Of(AddSampleNode(graph, "Conv", sample));
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < plain.inputs.size(); ++i) inputs.push_back(*sample.inputs[i]);
    const Tensor expected = Must(Evaluate(*ReferenceKernel(op::kConv), plain, inputs)).front();
    const ThreadScope threads(1 + seed % 3);
    const Problem problem = WithChannelsLast(plain);
    ASSERT_TRUE(Succeeds(kernel().Estimate(problem, PresentTarget()).status()));
    const Fencing fencing{.at_start = seed % 4 == 1, .in_place = seed % 2 == 0};
    EXPECT_TRUE(Near(Must(RunFenced(kernel(), problem, inputs, fencing)).front(),
                     LaidOut(expected, problem.output().layout), sample.tolerance))
        << "seed " << seed << "\n"
        << ToString(graph);
  }

  static LineLayer RandomLayer(Random& random) {
    const auto groups = random.Pick<int64_t>({1, 1, 1, 3});
    LineLayer layer{.channels = groups * random.Int(4, 18 / groups),
                    .filters = groups * random.Int(1, 24 / groups),
                    .taps = random.Int(2, 14),
                    .dilation = random.Pick<int64_t>({1, 1, 2, 5}),
                    .groups = groups,
                    .sizes = {random.Int(1, 3), random.Int(1, 30)}};
    if (random.Chance(0.3)) {
      layer.sizes = {random.Int(1, 2), random.Int(1, 9), random.Int(1, 9)};
      layer.axis = random.Int(0, 1);
    }
    return layer;
  }
};

TEST_F(SimdWinograd1d, AgreesForAnyTapsDilationGroupsAndAxis) {
  for (int seed = 0; seed < 80; ++seed) {
    Random random(seed);
    ExpectAgreement(SampleOf(RandomLayer(random), random), seed);
  }
}

TEST_F(SimdWinograd1d, AgreesAcrossBlocksAndChunks) {
  const LineLayer layers[] = {
      // Several blocks in a line, which share the transformed weights.
      {.channels = 8, .filters = 20, .taps = 7, .dilation = 3, .sizes = {2, 700}},
      // Several lines in a block.
      {.channels = 8, .taps = 9, .sizes = {70, 10}},
      // A dilation that exceeds a block, so that sections share no tiles.
      {.channels = 4, .filters = 3, .taps = 11, .dilation = 130, .sizes = {1, 100}},
      {.channels = 300, .filters = 1, .taps = 6, .dilation = 130, .sizes = {1, 600}},
      // Chunks of channels, with each task's own weights and with shared ones.
      {.channels = 331, .filters = 20, .taps = 11, .sizes = {1, 9}},
      {.channels = 101, .filters = 9, .taps = 67, .sizes = {1, 490}}};
  for (int seed = 0; const LineLayer& layer : layers) {
    Random random(seed);
    ExpectAgreement(SampleOf(layer, random), seed++);
  }
}

TEST_F(SimdWinograd1d, AnExtremeNumberReachesOnlyTheWindowsThatHoldIt) {
  constexpr float kEndless = std::numeric_limits<float>::infinity();
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    // On a long line, only some blocks fall back.
    const LineLayer long_line{
        .channels = 8, .taps = 7, .dilation = seed / 10 + 1, .sizes = {1, 600}};
    Sample sample = SampleOf(seed % 10 == 0 ? long_line : RandomLayer(random), random);
    Tensor& x = *sample.inputs[0];
    x.mutable_data<float>()[random.Int(0, x.count() - 1)] =
        random.Pick<float>({std::numeric_limits<float>::quiet_NaN(), kEndless, -kEndless, -3e38F,
                            1e30F, -1e9F, -1e6F});
    ExpectAgreement(sample, seed);
  }
}

TEST_F(SimdWinograd1d, DeclinesSumsThatMustBeExact) {
  const auto takes = [](const Tensor& weights, bool feeds_a_comparison) {
    Graph graph;
    Value* x = Must(graph.AddInput("x", {DataType::kF32, ToShape({1, 16, 40})}));
    Problem problem = WithChannelsLast(
        Problem::Of(*Must(AddNamedNode(graph, {"Conv", {x, graph.AddConstant(weights)}}))));
    problem.strictness.direct_sums = feeds_a_comparison;
    return kernel().Estimate(problem, HostTarget()).ok();
  };
  const Dims dims = {8, 16, 5};
  const Tensor learned = Random(1).Uniform(dims);
  EXPECT_TRUE(takes(learned, false));
  EXPECT_FALSE(takes(learned, true));
  EXPECT_FALSE(takes(Floats(dims, std::vector(ElementCount(dims), 0.2F)), false));
}

}  // namespace
}  // namespace strop
