// Constant folding, dead code and common subexpression elimination, reshapes and transposes; and
// the pass manager itself.
#include "schema/graph/print.h"
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Simplify = PassTest;

TEST_F(Simplify, FoldsConstantsAndKnownShapes) {
  Value* x = Input({2, 3});
  Value* sizes = Op("Cast", {Op("Shape", {x})}, {{"to", static_cast<int>(DataType::kF32)}});
  Value* factor = Op("ReduceSum", {Op("Sqrt", {sizes})});
  EXPECT_EQ(Optimized(Op("Mul", {x, factor})), "Mul");
}

TEST_F(Simplify, LeavesAConstantThatWouldBloatTheFile) {
  Value* spread = Op("Expand", {Scalar(2), Ints({300, 300})});
  EXPECT_EQ(Optimized(Op("Add", {Input({300}), spread})), "Expand Add");
}

TEST_F(Simplify, LeavesAFailingConstantNodeForTheRunToReport) {
  Output(Op("Gather", {Weights({3}), Ints({7})}));
  report_ = Must(Optimize(graph()));
  EXPECT_EQ(OpsOf(graph()), "Gather");
  EXPECT_THAT(Declined("fold-constants"), HasSubstr("7"));
}

TEST_F(Simplify, RemovesDeadAndDuplicateNodes) {
  Value* x = Input({4});
  Op("Exp", {Op("Neg", {x})});
  Value* first = Op("Sin", {Op("Mul", {x, Scalar(2)})});
  Value* second = Op("Sin", {Op("Mul", {x, Scalar(2)})});
  EXPECT_EQ(Optimized(Op("Add", {first, second})), "Mul Sin Add");
}

TEST_F(Simplify, KeepsNodesThatDifferInOneBit) {
  Value* x = Input({4});
  const float next = std::nextafter(0.5F, 1.0F);
  Output(Op("Add", {Op("Mul", {x, Scalar(0.5)}), Op("Mul", {x, Scalar(next)})}));
  EXPECT_EQ(
      Optimized(Op("Add", {Op("Elu", {x}, {{"alpha", 0.5F}}), Op("Elu", {x}, {{"alpha", next}})})),
      "Mul Mul Add Elu Elu Add");
}

TEST_F(Simplify, RemovesNodesThatChangeNothing) {
  Value* y = Op("Identity", {DynamicInput({-2, 3})});
  y = Op("Cast", {y}, {{"to", static_cast<int>(DataType::kF32)}});
  y = Op("Pad", {Op("Concat", {y}, {{"axis", 0}}), Ints({0, 0, 0, 0})});
  y = Op("Slice", {y, Ints({0}), Ints({100}), Ints({1})});
  y = Op("Sub", {Op("Mul", {Scalar(1), Transpose(y, {0, 1})}), Scalar(0)});
  y = Op("Min", {Op("Max", {Scalar(-HUGE_VAL), y}), Scalar(HUGE_VAL)});
  EXPECT_EQ(Optimized(y), "");
}

TEST_F(Simplify, KeepsNodesThatOnlyKeepTheShape) {
  Value* y = Op("Pad", {Input({3, 3}), Ints({1, 0, -1, 0})});
  y = Op("Slice", {y, Ints({-1}), Ints({-100}), Ints({1}), Ints({-1})});
  y = Op("Div", {Scalar(1), Op("Sub", {Scalar(0), Op("Exp", {y})})});
  EXPECT_EQ(Optimized(Op("Add", {y, Fixed(Floats({1, 1, 1}, {0}))})), "Pad Slice Exp Sub Div Add");
}

TEST_F(Simplify, MergesReshapesWithoutMisreadingAZero) {
  Value* flat = Op("Reshape", {Input({2, 3, 4}), Ints({6, 4})});
  EXPECT_EQ(Optimized(Op("Reshape", {flat, Ints({0, 2, 2})})), "Reshape");
}

TEST_F(Simplify, ReplacesAnExportersShapeChain) {
  Value* x = DynamicInput({-3, 4, 2});
  Value* batch = Op("Gather", {Op("Shape", {x}), Fixed(Int64s({}, {0}))});
  Value* shape = Op("Concat", {Op("Unsqueeze", {batch, Ints({0})}), Ints({-1})}, {{"axis", 0}});
  EXPECT_EQ(Optimized(Op("Reshape", {x, shape})), "Reshape");
}

using SinkTransposes = PassTest;

TEST_F(SinkTransposes, ComposesPermutationsInOrder) {
  Value* y = Op("Relu", {Transpose(Input({3, 3, 3, 3}), {1, 2, 0, 3})});
  EXPECT_EQ(Optimized(Transpose(y, {0, 1, 3, 2})), "Relu Transpose");
}

TEST_F(SinkTransposes, LeavesOnlyTheBordersOfAChannelsLastNetwork) {
  const auto conv = [&](Value* x) {
    return Transpose(Conv(Transpose(x, {0, 3, 1, 2}), 4), {0, 2, 3, 1});
  };
  Value* skip = Op("Relu", {Op("Add", {conv(Input({1, 5, 6, 3})), Weights({4})})});
  Value* padded = Op("Pad", {skip, Ints({0, 1, 0, 0, 0, 0, 2, 0})});
  Value* cut = Op("Slice", {conv(padded), Ints({0, 1, 2}), Ints({1, 6, 8})});
  Value* joined = Op("Concat", {Op("Mul", {cut, skip}), Weights({1, 5, 6, 2})}, {{"axis", -1}});
  EXPECT_EQ(Optimized(Op("Softmax", {joined})),
            "Transpose Conv Conv Slice Mul Concat Softmax Transpose");
}

TEST_F(SinkTransposes, FollowsAxesThatAReductionDrops) {
  Output(Op("ReduceMean", {Transpose(Input({2, 3, 4, 5}), {0, 2, 3, 1}), Ints({1, 2})},
            {{"keepdims", 0}}));
  EXPECT_EQ(Optimized(Op("ArgMax", {Transpose(Input({2, 3, 4}), {2, 0, 1})},
                         {{"axis", 1}, {"keepdims", 0}})),
            "ReduceMean ArgMax Transpose");
}

TEST_F(SinkTransposes, StopsWhereInputsDisagree) {
  Value* x = Input({3, 3, 3});
  Output(Op("Add", {Transpose(x, {1, 0, 2}), Transpose(x, {2, 1, 0})}));
  EXPECT_EQ(Optimized(Op("Mul", {Transpose(x, {0, 2, 1}), x})),
            "Transpose Transpose Add Transpose Mul");
}

using Driver = PassTest;

TEST_F(Driver, SkipsDisabledPassesAndRefusesUnknownOnes) {
  EXPECT_EQ(
      Optimized(BatchNorm(Conv(Input({1, 2, 3}), 2)), {.disabled_passes = {"fold-batch-norm"}}),
      "Conv BatchNormalization");
  EXPECT_TRUE(FailsWith(Optimize(graph(), {.disabled_passes = {"fold-bn"}}), "fold-batch-norm"));
}

TEST_F(Driver, ShowsTheGraphAfterEachChangeAndCountsIt) {
  std::vector<std::string> seen;
  const auto observer = [&](absl::string_view pass, const Graph& graph) {
    seen.push_back(absl::StrCat(pass, ": ", OpsOf(graph)));
  };
  Optimized(Op("Relu", {BatchNorm(Conv(Input({1, 2, 3}), 2))}), {.observer = observer});
  EXPECT_THAT(seen, ElementsAre("input: Conv BatchNormalization Relu", "fold-batch-norm: Conv Relu",
                                "fuse-activation: Conv"));
  EXPECT_EQ(report_.nodes_before, 3);
  EXPECT_EQ(report_.nodes_after, 1);
  EXPECT_THAT(ToString(graph()), HasSubstr("activation='Relu'"));
}

TEST_F(Driver, KeepsOutputsThatBecomeInputsConstantsOrEachOther) {
  Value* x = Input({2});
  Output(Op("Identity", {x}));
  Output(Op("Neg", {Weights({2})}));
  Output(Op("Exp", {x}));
  EXPECT_EQ(Optimized(Op("Exp", {x})), "Exp");
  EXPECT_EQ(graph().outputs()[3].name, "y3");
}

}  // namespace
}  // namespace strop
