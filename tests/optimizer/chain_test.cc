// Elementwise fusion.
#include "schema/ops/math/chain.h"

#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

class FuseElementwise : public PassTest {
 protected:
  std::string Chained(Value* value) { return Optimized(value, {}); }
};

TEST_F(FuseElementwise, JoinsADiamondWithBroadcastOperands) {
  Value* x = Op("Sub", {Input({2, 3, 4}), Input({3, 1})});
  Value* left = Op("Clip", {Op("Exp", {x}), Scalar(0.5), Scalar(2)});
  Value* right = Op("Pow", {Op("Max", {x, Weights({4})}), Scalar(2)});
  EXPECT_EQ(Chained(Op("Div", {right, left})), "ElementwiseChain");
  const Node& chain = graph().nodes().front();
  EXPECT_EQ(chain.inputs.size(), 3);
  EXPECT_EQ(chain.sources.size(), 6);
}

TEST_F(FuseElementwise, SplitsAChainThatIsTooLongOrReadsTooMuch) {
  Value* y = Input({5});
  for (size_t i = 0; i < Chain::kMostSteps + 2; ++i) y = Op("Erf", {y});
  Output(y);
  Value* sum = Input({5});
  for (size_t i = 0; i < Chain::kMostInputs + 1; ++i) sum = Op("Add", {sum, Input({5})});
  EXPECT_EQ(Chained(sum), "ElementwiseChain ElementwiseChain ElementwiseChain ElementwiseChain");
  EXPECT_THAT(Declined("fuse-elementwise"), testing::HasSubstr("too long"));
}

TEST_F(FuseElementwise, NotAValueThatIsReadElsewhere) {
  Value* shared = Op("Exp", {Input({4})});
  Output(Op("Softmax", {shared}));
  Value* shown = Op("Neg", {shared});
  Output(shown);
  EXPECT_EQ(Chained(Op("Abs", {shown})), "Exp Softmax Neg Abs");
  EXPECT_THAT(Declined("fuse-elementwise"), testing::HasSubstr("needed elsewhere"));
}

TEST_F(FuseElementwise, NotASmallValueIntoALargeOneNorIntegers) {
  Output(Op("Mul", {Input({8, 8}), Op("Exp", {Input({8})})}));
  EXPECT_EQ(Chained(Op("Abs", {Op("Neg", {Input({4}, DataType::kI32)})})), "Exp Mul Neg Abs");
  EXPECT_THAT(Declined("fuse-elementwise"), testing::HasSubstr("smaller than the result"));
}

TEST_F(FuseElementwise, KeepsAnUnreadInputThatBroadcastsTheResult) {
  const Attributes attrs = AttributesOf(Chain{{{ChainStep::Op::kAdd, 0, 0}}});
  Value* doubled = Op("ElementwiseChain", {Input({1}), Input({4})}, attrs);
  EXPECT_EQ(Chained(Op("Neg", {doubled})), "ElementwiseChain");
  EXPECT_EQ(graph().nodes().front().inputs.size(), 2);
}

TEST(ElementwiseChain, RefusesAStepThatReadsAhead) {
  const Attributes attrs = AttributesOf(Chain{{{ChainStep::Op::kAdd, 0, 1}}});
  EXPECT_TRUE(FailsWith(RunOp("ElementwiseChain", {Floats({1}, {1})}, attrs), "step 0 reads 1"));
}

}  // namespace
}  // namespace strop
