// Kernels and layouts: where conversions go, and that every layout gives the same numbers.
#include <algorithm>

#include "absl/strings/match.h"
#include "gmock/gmock.h"

#include "kernels/registry.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

const LoweringOptions kChannelsLast = {.layout = LayoutPreference::kChannelsLast};
const LoweringOptions kBlocked = {.layout = LayoutPreference::kBlocked};

class Lowering : public testing::Test, public TestGraph {
 protected:
  // Checks the numbers, and lists the operators as they run.
  std::string Lowered(const LoweringOptions& options) {
    Executor executor(Compile(graph(), options), 2);
    const std::vector<Tensor> expected = Must(Interpret(graph(), samples()));
    // The second run finds the arena dirty.
    for (int run = 0; run < 2; ++run)
      EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), expected));
    steps_ = Must(executor.DescribePlan()).steps;
    std::string ops;
    for (const StepInfo& step : steps_) absl::StrAppend(&ops, ops.empty() ? "" : " ", step.op);
    return ops;
  }

  bool StartsBlocked() const { return absl::StartsWith(steps_.front().layout, "nChw"); }

  std::vector<StepInfo> steps_;
};

// Only oneDNN has kernels for blocked layouts, and only on x86-64.
bool HasBlockedKernels() {
  return HasBackend(Backend::kOneDnn) && HostTarget().Has(feature::kAvx2);
}

TEST_F(Lowering, ConvertsOnlyAtTheBordersAndSharesConversions) {
  Value* x = Input({1, 24, 9, 9});
  Value* y = Op("Add", {Op("Sigmoid", {Conv(x, 20)}), Conv(x, 20)});
  y = Op("MaxPool", {y}, {{"kernel_shape", Dims{2, 2}}});
  Output(y);
  Output(Op("Flatten", {y}));
  const std::string expected = "ConvertLayout Conv Sigmoid Conv Add MaxPool ConvertLayout Flatten";
  EXPECT_EQ(Lowered(kChannelsLast), expected);
  EXPECT_EQ(steps_.front().layout, "nhwc");
  if (!HasBlockedKernels()) return;
  EXPECT_EQ(Lowered(kBlocked), expected);
  EXPECT_TRUE(StartsBlocked());
}

TEST_F(Lowering, ATransposeThatTheLayoutsAbsorbMovesNothing) {
  Output(Transpose(Conv(Transpose(Input({1, 8, 8, 6}), {0, 3, 1, 2}), 8), {0, 2, 3, 1}));
  EXPECT_EQ(Lowered(kChannelsLast), "Transpose Conv Transpose");
  EXPECT_EQ(steps_.front().detail, "view");
  EXPECT_EQ(steps_.back().detail, "view");
}

TEST_F(Lowering, APlainTransposeIsOneStep) {
  Output(Transpose(Input({4, 5, 6}), {2, 0, 1}));
  EXPECT_EQ(Lowered({}), "Transpose");
}

TEST_F(Lowering, LightOperatorsKeepTheLayoutOfTheirNeighbours) {
  // oneDNN takes a blocked input only if it fills a block, of 8 or 16 channels.
  Value* y = Conv(Input({2, 20, 8, 8}), 18);
  y = Op("Mul", {y, Op("Sigmoid", {Op("ReduceMean", {y, Ints({2, 3})})})});
  y = Op("PRelu", {y, Weights({18, 1, 1})});
  y = Op("Add", {y, Input({8})});
  y = Op("Pad", {y, Ints({1, 0, 0, 2}), nullptr, Ints({2, 3})}, {{"mode", "edge"}});
  y = Op("Resize", {y, nullptr, Fixed(Floats({2}, {2, 2}))},
         {{"axes", Dims{2, 3}}, {"mode", "linear"}});
  Output(Conv(y, 5));
  const std::string expected =
      "ConvertLayout Conv ReduceMean Sigmoid Mul PRelu Add Pad Resize Conv ConvertLayout";
  EXPECT_EQ(Lowered(kChannelsLast), expected);
  if (!HasBlockedKernels()) return;
  EXPECT_EQ(Lowered(kBlocked), expected);
  EXPECT_TRUE(StartsBlocked());
}

TEST_F(Lowering, SpareChannelsStayZeroWhateverAnOperatorMakesOfThem) {
  if (!HasBlockedKernels()) GTEST_SKIP() << "needs oneDNN and AVX2";
  Value* y = Op("Exp", {Conv(Input({1, 20, 6, 6}), 18)});
  // 0 / 0 in the spare channels, which would reach every output of the next convolution.
  Output(Conv(Op("Div", {y, Weights({18, 1, 1}, 1, 2)}), 5));
  EXPECT_EQ(Lowered(kBlocked), "ConvertLayout Conv Exp Div Conv ConvertLayout");
  EXPECT_TRUE(StartsBlocked());
}

TEST_F(Lowering, AddingAndRemovingAxesOfSizeOneKeepsALayout) {
  Value* y = Op("Squeeze", {Conv(Input({1, 6, 1, 20}), 8), Ints({2})});
  Output(Conv(y, 4));
  EXPECT_EQ(Lowered(kChannelsLast), "ConvertLayout Conv Squeeze Conv ConvertLayout");
}

TEST_F(Lowering, AChannelShuffleIsOneConversion) {
  Value* y = Op("Reshape", {Conv(Input({2, 6, 5, 7}), 12), Ints({2, 3, 4, 5, 7})});
  Output(Conv(Op("Reshape", {Transpose(y, {0, 2, 1, 3, 4}), Ints({2, 12, 5, 7})}), 4));
  Lowered(kChannelsLast);
  const auto moves = [](const StepInfo& step) {
    return step.op != "Conv" && step.detail != "view";
  };
  // The other two conversions are at the graph's input and output.
  EXPECT_EQ(std::ranges::count_if(steps_, moves), 3);
}

TEST_F(Lowering, AReshapeKeepsALayoutOnlyIfItsAxesAreNeighboursThere) {
  Value* y = Conv(Input({2, 6, 4, 6}), 8);
  Output(Conv(Op("Reshape", {y, Ints({2, 8, 24})}), 4));
  Output(Conv(Op("Reshape", {y, Ints({2, 8, 3, 8})}), 4));
  Output(Conv(Op("Reshape", {y, Ints({2, 32, 6})}), 4));
  Lowered(kChannelsLast);
  std::vector<std::string> layouts;
  for (const StepInfo& step : steps_) {
    if (step.op == "Reshape") layouts.push_back(step.layout);
  }
  EXPECT_THAT(layouts, testing::ElementsAre("nwc", "nhwc", "ncw"));
}

TEST_F(Lowering, FollowsTheBackEndAskedForAndFallsBack) {
  Output(Op("Tile", {Conv(Input({1, 16, 12, 12}), 16), Ints({2, 1, 1, 1})}));
  const auto kernel_of = [&](const std::string& op) {
    return std::find_if(steps_.begin(), steps_.end(), [&](auto& s) { return s.op == op; })->kernel;
  };
  Lowered({.backend = Backend::kReference});
  EXPECT_EQ(kernel_of("Conv"), "reference.Conv");
  Lowered({.backend = Backend::kEigen});
  EXPECT_EQ(kernel_of("Conv"), "eigen.Conv");
  EXPECT_EQ(kernel_of("Tile"), "reference.Tile");
  Lowered({.backend = Backend::kOneDnn});
  EXPECT_EQ(kernel_of("Conv"), HasBackend(Backend::kOneDnn) ? "onednn.Conv" : "eigen.Conv");
}

TEST_F(Lowering, HandlesMoreLiveValuesThanTheSearchKeepsOpen) {
  Value* x = Input({1, 8, 3, 3});
  std::vector<Value*> branches(120);
  for (Value*& branch : branches) branch = Conv(x, 2);
  Output(Op("Concat", branches, {{"axis", 1}}));
  Lowered(kChannelsLast);
  EXPECT_EQ(std::ranges::count(steps_, "ConvertLayout", &StepInfo::op), 2);
}

}  // namespace
}  // namespace strop
