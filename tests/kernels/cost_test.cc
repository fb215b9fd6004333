// What the cost model picks on Arm's cores. They are only described, so this runs on any CPU.
#include "kernels/core/cost.h"

#include <algorithm>
#include <limits>

#include "kernels/registry.h"
#include "schema/ops/convolution.h"
#include "schema/ops/registry.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

struct SquareLayer {
  int64_t channels, filters, side;
  int64_t window = 3;
  // With 1, the layer is along a line of `side` pixels.
  int64_t rank = 2;
};

std::string PickFor(SquareLayer layer, absl::string_view cpu_class) {
  const Target target = Must(TargetOfClass(cpu_class));
  Graph graph;
  Dims dims = {1, layer.channels};
  Dims filters = {layer.filters, layer.channels};
  dims.insert(dims.end(), layer.rank, layer.side);
  filters.insert(filters.end(), layer.rank, layer.window);
  Value* x = Must(graph.AddInput("x", {DataType::kF32, ToShape(dims)}));
  Value* weights = graph.AddConstant(Random(1).Uniform(filters));
  Problem problem = Problem::Of(*Must(AddNamedNode(
      graph, {"Conv", {x, weights}, {{"pads", Dims(2 * layer.rank, layer.window / 2)}}})));
  problem.inputs[0].layout = problem.outputs[0].layout = Layout::ChannelsLast(2 + layer.rank);
  std::string pick;
  double least = std::numeric_limits<double>::infinity();
  for (const KernelDef& kernel : KernelsFor(op::kConv)) {
    if (kernel.backend == Backend::kOneDnn) continue;
    const double seconds = kernel.Estimate(problem, target).value_or(least);
    if (seconds < least) pick = kernel.Name();
    least = std::min(least, seconds);
  }
  return pick;
}

class ArmCosts : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kSimd)) GTEST_SKIP() << "needs microkernels";
  }
};

TEST_P(ArmCosts, LargeImagesGetTheLargerWinogradTile) {
  EXPECT_EQ(PickFor({16, 16, 32}, GetParam()), "simd.Conv.winograd4");
  EXPECT_EQ(PickFor({64, 64, 56}, GetParam()), "simd.Conv.winograd4");
}

TEST_P(ArmCosts, OneTileDoesNotRepayFetchingFourTimesTheWeights) {
  EXPECT_NE(PickFor({128, 128, 3}, GetParam()), "simd.Conv.winograd4");
}

TEST_P(ArmCosts, OnlyLongLinesRepayTransformingTheWeights) {
  EXPECT_EQ(PickFor({128, 128, 2000, 7, 1}, GetParam()), "simd.Conv.winograd_1d");
  EXPECT_EQ(PickFor({128, 128, 4, 7, 1}, GetParam()), "simd.Conv.direct");
}

TEST_P(ArmCosts, FewFiltersStayOnTheMicrokernels) {
  for (const int64_t filters : {1, 2, 3}) {
    EXPECT_EQ(PickFor({16, filters, 32, 1}, GetParam()), "simd.Conv.direct");
  }
}

INSTANTIATE_TEST_SUITE_P(, ArmCosts,
                         testing::Values("armhf", "aarch64", "aarch64-fp16", "aarch64-dot",
                                         "aarch64-bf16"));

TEST(CoreRates, FollowTheCoreAndElseItsClass) {
  const auto peak = [](absl::string_view cpu_class, uint64_t midr) {
    Target target = Must(TargetOfClass(cpu_class));
    target.core = CoreDesign::OfMidr(midr).kind();
    return PeakOperationsPerSecond(target);
  };
  constexpr uint64_t kA53 = 0x410FD034;
  constexpr uint64_t kA55 = 0x412FD050;
  constexpr uint64_t kA72 = 0x410FD083;
  constexpr uint64_t kA76 = 0x414FD0B1;
  constexpr uint64_t kV1 = 0x411FD401;
  EXPECT_EQ(peak("aarch64", 0), peak("aarch64", kA53));
  EXPECT_EQ(peak("aarch64-dot", 0), peak("aarch64-dot", kA76));
  EXPECT_LT(peak("armhf", 0), peak("armhf", kA53));
  EXPECT_LT(peak("aarch64-dot", kA55), peak("aarch64", kA72));
  EXPECT_LT(peak("aarch64", kA72), peak("aarch64-dot", kA76));
  EXPECT_LT(peak("aarch64-dot", kA76), peak("aarch64-bf16", kV1));
}

}  // namespace
}  // namespace strop
