// Replays against the reference.
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "optimizer/passes/optimizer.h"
#include "schema/formats/strop/reader.h"
#include "tests/optimizer/random_graph.h"
#include "tests/replay/replayed.h"

namespace strop::replay {
namespace {

// Those that docs/edge.md promises and that have a sampler.
constexpr absl::string_view kReplayedOperators =
    "Abs Add ArgMax ArgMin AveragePool BatchNormalization Clip Conv ConvTranspose Cos "
    "DequantizeLinear Div ElementwiseChain Elu Erf Exp Gather Gelu Gemm "
    "HardSigmoid HardSwish LayerNormalization LeakyRelu Log LogSoftmax Lookup LpNormalization "
    "MatMul Max MaxPool Min Mish Mul Neg PRelu Pow QuantizeLinear QuantizedAdd "
    "QuantizedAveragePool QuantizedConv QuantizedConvTranspose QuantizedMatMul QuantizedMul "
    "QuantizedReduceMean QuantizedSoftmax RMSNormalization Reciprocal ReduceL2 ReduceMax "
    "ReduceMean ReduceMin ReduceSum Relu Resize Sigmoid Sin Softmax Softplus "
    "Sqrt SqueezeExcite Sub Tanh";

TEST(Replay, EachOperatorGivesTheReferencesResults) {
  const std::set<absl::string_view> promised = absl::StrSplit(kReplayedOperators, ' ');
  size_t seen = 0;
  for (const auto& [op, sampler] : AllSamplers()) {
    const bool is_promised = promised.contains(op);
    seen += is_promised ? 1 : 0;
    const bool has_weights =
        absl::StrContains(op, "Conv") || absl::EndsWith(op, "MatMul") || op == "Gemm";
    int replayed = 0;
    for (int seed = 0; seed < (!is_promised ? 6 : has_weights ? 120 : 40); ++seed) {
      Random random(seed);
      const Sample sample = sampler(random);
      PlannedModel planned = PlannedModel::Of(op, sample, seed % 4 != 0);
      planned.Plan();
      const std::string& why = planned.plans.front().replay.why_missing;
      ASSERT_NE(planned.has_replay(), !why.empty());
      // The recorder and the checks of loading must agree.
      EXPECT_FALSE(absl::StrContains(why, "damaged")) << op << " " << seed << ": " << why;
      if (!planned.has_replay()) continue;
      ++replayed;
      EXPECT_TRUE(AllNear(Must(RunOn(*SessionOf(planned), planned.inputs)), ExpectedOf(planned),
                          sample.tolerance))
          << op << " " << seed;
    }
    EXPECT_GE(replayed, is_promised ? 3 : 0) << op;
  }
  EXPECT_EQ(seen, promised.size());
}

TEST(Replay, OptimizedRandomGraphsGiveTheReferencesResults) {
  constexpr int kGraphs = 300;
  int replayed = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    TestGraph test(seed);
    BuildRandomGraph(test);
    PlannedModel planned(std::move(test.graph()), test.samples());
    const std::vector<Tensor> expected = ExpectedOf(planned);
    Must(Optimize(*planned.model, {}));
    planned.Plan();
    if (!planned.has_replay()) continue;
    ++replayed;
    EXPECT_TRUE(
        AllNear(Must(RunOn(*SessionOf(planned), planned.inputs)), expected, kRandomGraphTolerance))
        << seed;
  }
  EXPECT_GE(replayed, kGraphs / 4);
}

TEST(Replay, OperatorsThatOnlyCopyGiveTheSameBytes) {
  TestGraph test;
  Value* x = test.Input({2, 8, 4, 6});
  for (const std::string mode : {"constant", "reflect", "edge", "wrap"}) {
    test.Output(test.Op("Pad", {x, test.Ints({0, 1, 3, 2, 0, -1, 2, 5})}, {{"mode", mode}}));
  }
  test.Output(test.Op("Pad", {x, test.Ints({0, 0, 1, 1, 0, 0, 1, 1}), test.Scalar(7)}));
  test.Output(
      test.Op("Slice", {x, test.Ints({-1}), test.Ints({0}), test.Ints({3}), test.Ints({-2})}));
  test.Output(test.Op("Concat", {x, test.Weights({2, 3, 4, 6}), x}, {{"axis", 1}}));
  test.Output(test.Op("Concat", {x, x}, {{"axis", 0}}));
  for (Value* part : test.OpWithOutputs(2, "Split", {x, test.Ints({1, 3})}, {{"axis", 2}})) {
    test.Output(part);
  }
  test.Output(test.Op("Tile", {x, test.Ints({1, 2, 1, 3})}));
  test.Output(test.Op("Expand", {x, test.Ints({3, 1, 1, 1, 1})}));
  test.Output(test.Op("DepthToSpace", {x}, {{"blocksize", 2}}));
  test.Output(test.Op("SpaceToDepth", {x}, {{"blocksize", 2}}));
  test.Output(test.Transpose(x, {3, 0, 2, 1}));
  test.Output(test.Op("Reshape", {x, test.Ints({-1})}));
  test.Output(test.Weights({3}));
  PlannedModel planned(std::move(test.graph()), test.samples());
  planned.Plan();
  EXPECT_TRUE(AllNear(Must(RunOn(*SessionOf(planned), planned.inputs)), ExpectedOf(planned), 0));
}

// Large enough for threads, for Winograd, and for the file's unread pages to be dropped.
PlannedModel LargeNetwork() {
  TestGraph test;
  Value* x = test.Conv(test.Input({1, 3, 56, 56}), 64);
  x = test.Op("Add", {x, test.Op("Conv", {x, test.Weights({64, 64, 3, 3}, -0.05, 0.05)},
                                 {{"pads", Dims{1, 1, 1, 1}}})});
  x = test.Op("Conv", {test.Op("Relu", {x}), test.Weights({128, 1, 3, 3})}, {{"group", 64}});
  x = test.Op("MaxPool", {x}, {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}});
  test.Output(test.Op("Conv", {x, test.Weights({24, 128, 1, 1}, -0.05, 0.05)}));
  PlannedModel planned(std::move(test.graph()), test.samples());
  Must(Optimize(*planned.model, {}));
  planned.Plan();
  return planned;
}

TEST(Replay, ThreadsShareTheWork) {
  const PlannedModel planned = LargeNetwork();
  const std::vector<Tensor> expected = ExpectedOf(planned);
  for (const int threads : {1, 2, 3}) {
    const Session::Pointer session = SessionOf(planned, threads);
    EXPECT_EQ(session->threads(), threads);
    EXPECT_TRUE(AllNear(Must(RunOn(*session, planned.inputs)), expected, 1e-4)) << threads;
  }
}

TEST(Replay, ItLastsWhenAFileIsConvertedAgain) {
  PlannedModel planned = LargeNetwork();
  const std::vector<Tensor> expected = Must(RunOn(*SessionOf(planned), planned.inputs));
  const std::string file = planned.File();
  *planned.model = Must(ReadStrop(Bytes::CopyOf(file.data(), file.size()), {}));
  planned.plans = *planned.model->plans;
  EXPECT_EQ(planned.File().size(), file.size());
  EXPECT_TRUE(AllNear(Must(RunOn(*SessionOf(planned), planned.inputs)), expected, 0));
}

TEST(Replay, WinogradKeepsAnInfinityWhereItBelongs) {
  TestGraph test;
  Tensor image = test.random().Uniform({1, 64, 28, 28});
  static_cast<float*>(static_cast<void*>(image.mutable_data()))[300] = INFINITY;
  test.Output(test.Conv(test.InputWith(image), 64));
  PlannedModel planned(std::move(test.graph()), test.samples());
  planned.Plan();
  ASSERT_TRUE(absl::StartsWith(planned.plans.front().steps.front().variant, "winograd"));
  EXPECT_TRUE(AllNear(Must(RunOn(*SessionOf(planned), planned.inputs)), ExpectedOf(planned), 2e-4));
}

}  // namespace
}  // namespace strop::replay
