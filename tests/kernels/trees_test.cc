#include "schema/ops/trees.h"

#include <algorithm>
#include <limits>

#include "tests/support/testing.h"

namespace strop {
namespace {

constexpr float kNoNumber = std::numeric_limits<float>::quiet_NaN();
constexpr float kEndless = std::numeric_limits<float>::infinity();
constexpr TreeNode<float> kLeaf = {kNoNumber, 0, 0, 0};

Tensor Int32Vector(const std::vector<int32_t>& numbers) {
  return Tensor::Of<int32_t>({std::ssize(numbers)}, numbers);
}

// Whether feature 1 is from 1 to 2, and then a tree that is one leaf.
TreeEnsembleParams TwoTrees(TreeNode<float> root = {1, 2, 1, 1}, TreeNode<float> last = kLeaf) {
  TreeEnsembleParams params{.features = 2,
                            .targets = 2,
                            .nodes = Tensor::Allocate(DataType::kF32, {4, kTreeNodeWidth<float>}),
                            .tree_starts = Int32Vector({0, 3, 4}),
                            .weight_starts = Int32Vector({0, 0, 1, 3, 4}),
                            .weight_targets = Int32Vector({0, 0, 1, 0}),
                            .weights = FloatList({10, 20, 30, 15})};
  std::ranges::copy(std::vector{root, kLeaf, kLeaf, last},
                    params.nodes.mutable_data<TreeNode<float>>());
  return params;
}

absl::StatusOr<Tensor> RunTrees(const TreeEnsembleParams& params) {
  return RunOp("TreeEnsemble", {Floats({4, 2}, {1, 0, 0, 1, 0, 2, 1, kNoNumber})},
               AttributesOf(params));
}

TEST(TreeEnsemble, AggregatesTheWeightsOfTheLeaves) {
  TreeEnsembleParams params = TwoTrees();
  EXPECT_TRUE(Near(Must(RunTrees(params)), Floats({4, 2}, {25, 0, 35, 30, 35, 30, 25, 0})));
  params.aggregate = TreeEnsembleParams::Aggregate::kMin;
  EXPECT_TRUE(
      Near(Must(RunTrees(params)), Floats({4, 2}, {10, kEndless, 15, 30, 15, 30, 10, kEndless})));
  params.aggregate = TreeEnsembleParams::Aggregate::kMax;
  EXPECT_TRUE(
      Near(Must(RunTrees(params)), Floats({4, 2}, {15, -kEndless, 20, 30, 20, 30, 15, -kEndless})));
}

// The reader of .strop files makes a node from its attributes in this same way.
TEST(TreeEnsemble, RefusesNodesThatLeadAstray) {
  constexpr int32_t kLargest = std::numeric_limits<int32_t>::max();
  for (const TreeNode<float>& root : std::vector<TreeNode<float>>{{1, 2, -1, 1},
                                                                  {1, 2, 2, 1},
                                                                  {1, 2, 1, 0},
                                                                  {1, 2, 1, 2},
                                                                  {1, 2, 1, kLargest},
                                                                  {kNoNumber, 2, 1, 3}}) {
    EXPECT_TRUE(FailsWith(RunTrees(TwoTrees(root)), "tree node 0"));
  }
  EXPECT_TRUE(FailsWith(RunTrees(TwoTrees(kLeaf, {kNoNumber, 0, 0, -1})), "tree node 3"));
  EXPECT_TRUE(FailsWith(RunTrees(TwoTrees(kLeaf, {kNoNumber, 0, 2, 0})), "tree node 3"));
}

TEST(TreeEnsemble, RefusesListsThatDoNotMatch) {
  const auto with = [](Tensor TreeEnsembleParams::*member, const Tensor& value) {
    TreeEnsembleParams params = TwoTrees();
    params.*member = value;
    return RunTrees(params);
  };
  using P = TreeEnsembleParams;
  for (const Tensor& starts : {Int32Vector({}), Int32Vector({1, 3, 4}), Int32Vector({0, 3, 5}),
                               Int32Vector({0, 3, 3, 4}), Tensor::OfInts({0, 3, 4})}) {
    EXPECT_TRUE(FailsWith(with(&P::tree_starts, starts), "tree_starts"));
  }
  EXPECT_TRUE(FailsWith(with(&P::nodes, Tensor::Zeros(DataType::kU8, {4, 4})), "input's type"));
  for (const Tensor& starts :
       {Int32Vector({0, 1, 3, 4}), Int32Vector({0, 0, 9, 3, 4}), Int32Vector({0, 0, 1, 3, 5})}) {
    EXPECT_TRUE(FailsWith(with(&P::weight_starts, starts), "weight_starts"));
  }
  EXPECT_TRUE(FailsWith(with(&P::weights, Tensor::Zeros(DataType::kF16, {4})), "input's type"));
  EXPECT_TRUE(FailsWith(with(&P::weight_targets, Int32Vector({0})), "weight_targets"));
  EXPECT_TRUE(FailsWith(with(&P::weight_targets, Int32Vector({0, 0, 2, 0})), "target is out"));
  EXPECT_TRUE(FailsWith(with(&P::weight_targets, Int32Vector({0, -1, 1, 0})), "target is out"));
}

TEST(TreeEnsemble, RefusesToHaveNoFeaturesOrTargets) {
  for (int32_t TreeEnsembleParams::*count :
       {&TreeEnsembleParams::features, &TreeEnsembleParams::targets}) {
    TreeEnsembleParams params = TwoTrees();
    params.*count = -2;
    EXPECT_TRUE(FailsWith(RunTrees(params), "no features or targets"));
  }
}

TEST(TreeEnsemble, RefusesAnInputThatItCannotRead) {
  const Attributes attrs = AttributesOf(TwoTrees());
  const auto on = [&](DataType type, DimSpan dims) {
    return RunOp("TreeEnsemble", {Tensor::Zeros(type, dims)}, attrs);
  };
  EXPECT_TRUE(FailsWith(on(DataType::kF32, {3, 1}), "has 1 features, and the trees read 2"));
  EXPECT_TRUE(FailsWith(on(DataType::kF32, {2}), "the input"));
  EXPECT_TRUE(FailsWith(on(DataType::kF16, {3, 2}), "float32 or float64"));
  EXPECT_TRUE(FailsWith(on(DataType::kF64, {3, 2}), "input's type"));
}

}  // namespace
}  // namespace strop
