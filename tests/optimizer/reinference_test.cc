// After a rewrite, shape rules and local passes run again only for the nodes that it affects.
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

class ReinferenceTest : public PassTest {
 protected:
  Value* Softmaxes(Value* x, int count) {
    for (int i = 0; i < count; ++i) x = Op("Softmax", {x});
    return x;
  }
};

TEST_F(ReinferenceTest, RewritesThatKeepTypesCostNone) {
  Value* x = Input({1, 2, 4, 4});
  for (int i = 0; i < 20; ++i) x = Op("Relu", {BatchNorm(Conv(x, 2))});
  Optimized(x);
  EXPECT_EQ(report_.nodes_after, 20);
  EXPECT_EQ(report_.nodes_inferred_again, 0);
}

TEST_F(ReinferenceTest, AFoldedConstantReachesOnlyItsReader) {
  Value* sum = Op("Add", {Input({2, 3}), Transpose(Weights({3, 2}), {1, 0})});
  Optimized(Softmaxes(sum, 50));
  EXPECT_EQ(report_.nodes_inferred_again, 1);
}

TEST_F(ReinferenceTest, ANewShapeReachesAllThatFollows) {
  // Shape inference does not follow floats, so the target is known only once it is folded.
  Value* sizes = Op("Sqrt", {Fixed(FloatList({9, 4}))});
  Value* target = Op("Cast", {sizes}, {{"to", static_cast<int64_t>(DataType::kI64)}});
  Value* y = Softmaxes(Op("Reshape", {Softmaxes(Input({2, 3}), 50), target}), 3);
  ASSERT_FALSE(y->dims());
  // The Shape folds only if the sizes have got to it.
  Output(Op("Shape", {y}));
  // That pass works on the whole graph, and so affects every node.
  EXPECT_THAT(Optimized(y, {.disabled_passes = {"simplify-shapes"}}),
              testing::Not(testing::HasSubstr("Shape")));
  EXPECT_EQ(report_.nodes_inferred_again, 5);
}

TEST_F(ReinferenceTest, LocalPassesComeBackOnlyToWhatChanged) {
  constexpr int kLength = 200;
  Output(Softmaxes(Op("Identity", {Input({2, 3})}), kLength));
  const std::vector<std::string> names = PassNames();
  OptimizerOptions options{.disabled_passes = {names.begin(), names.end()}};
  options.disabled_passes.erase("fold-constants");
  options.disabled_passes.erase("remove-no-ops");
  const OptimizerReport report = Must(Optimize(graph(), options));
  EXPECT_EQ(report.nodes_after, kLength);
  // Each pass sees every node once, and then the two after the Identity.
  EXPECT_EQ(report.nodes_visited, 2 * (kLength + 1 + 2));
}

}  // namespace
}  // namespace strop
