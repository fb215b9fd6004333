// Outputs whose size depends on data, through the planner's stages.
#include "schema/ops/selection.h"
#include "tests/kernels/movement/helpers.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class DataDependentSize : public testing::Test, public TestGraph {
 protected:
  void Finish(const std::vector<Value*>& outputs) {
    ASSERT_TRUE(Succeeds(builder_.status()));
    for (Value* output : outputs) Output(output);
    executor_.emplace(Compile(graph()));
  }
  testing::AssertionResult Maps(const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& expected) {
    return AllNear(Must(Execute(*executor_, inputs)), expected);
  }

  Builder builder_{graph()};
  std::optional<Executor> executor_;
};

TEST_F(DataDependentSize, NonZeroFeedsLaterNodes) {
  Value* x = DynamicInput({-2, 2});
  Value* places = AddNonZero(builder_, x);
  Finish({places, Op("Neg", {Op("GatherND", {x, Transpose(places, {1, 0})})})});
  EXPECT_TRUE(Maps({Floats({2, 2}, {0, 5, 6, -0.0F})},
                   {Int64s({2, 2}, {0, 1, 1, 0}), FloatList({-5, -6})}));
  EXPECT_TRUE(Maps({Floats({2, 2}, {0, 0, 0, kNotANumber})},
                   {Int64s({2, 1}, {1, 1}), FloatList({kNotANumber})}));
  EXPECT_TRUE(Maps({Floats({2, 2}, {0, 0, 0, 0})}, {Int64s({2, 0}, {}), FloatList({})}));
  EXPECT_TRUE(Maps({Floats({0, 2}, {})}, {Int64s({2, 0}, {}), FloatList({})}));
}

TEST_F(DataDependentSize, CompressTakesAShortCondition) {
  Value* x = Input({2, 3});
  Value* condition = Input({2}, DataType::kBool);
  Finish({AddCompress(builder_, x, condition, /*axis=*/-1), AddCompress(builder_, x, condition)});
  EXPECT_TRUE(Maps({Counting({2, 3}), TensorOf(DataType::kBool, {2}, {0, 1})},
                   {Floats({2, 1}, {2, 5}), FloatList({2})}));
  EXPECT_TRUE(Maps({Counting({2, 3}), TensorOf(DataType::kBool, {2}, {0, 0})},
                   {Floats({2, 0}, {}), FloatList({})}));
}

TEST_F(DataDependentSize, UniqueKeepsTheOrderOfFirstOccurrence) {
  Finish(AddUnique(builder_, DynamicInput({-2, 3}), std::nullopt, /*sorted=*/false));
  EXPECT_TRUE(Maps({Floats({2, 3}, {2, kNotANumber, 1, 1, kNotANumber, 1})},
                   {FloatList({2, kNotANumber, 1}), IntList({0, 1, 2}), IntList({0, 1, 2, 2, 1, 2}),
                    IntList({1, 2, 3})}));
  EXPECT_TRUE(Maps({Floats({0, 3}, {})}, {FloatList({}), IntList({}), IntList({}), IntList({})}));
}

TEST_F(DataDependentSize, UniqueSortsSlices) {
  Finish(AddUnique(builder_, Input({2, 4}), /*axis=*/-1, /*sorted=*/true));
  EXPECT_TRUE(Maps({Floats({2, 4}, {1, 1, 0, 1, 3, 2, 9, 3})},
                   {Floats({2, 3}, {0, 1, 1, 9, 2, 3}), IntList({2, 1, 0}), IntList({2, 1, 0, 2}),
                    IntList({1, 1, 2})}));
}

TEST_F(DataDependentSize, NonMaxSuppressionWorksPerClass) {
  // The second box, given by its other corners, covers half of the first.
  Value* boxes = Fixed(Floats({1, 3, 4}, {0, 0, 2, 2, 1, 2, 0, 0, 5, 5, 6, 6}));
  Value* scores = Fixed(Floats({1, 2, 3}, {0.9, 0.8, 0.25, 0.5, 0.75, 0.75}));
  Finish({AddNonMaxSuppression(
      builder_, {boxes, scores, Input({1}, DataType::kI64), Input({1}), Input({1})})});
  const auto given = [](int64_t most, float overlap, float score) {
    return std::vector{IntList({most}), FloatList({overlap}), FloatList({score})};
  };
  EXPECT_TRUE(Maps(given(kLargestInt, 0.4, 0.25), {Int64s({3, 3}, {0, 0, 0, 0, 1, 1, 0, 1, 2})}));
  EXPECT_TRUE(Maps(given(2, 0.5, 0.76), {Int64s({2, 3}, {0, 0, 0, 0, 0, 1})}));
  EXPECT_TRUE(Maps(given(1, 0.5, 0), {Int64s({2, 3}, {0, 0, 0, 0, 1, 1})}));
  EXPECT_TRUE(Maps(given(-1, 0.5, 0), {Int64s({0, 3}, {})}));
  EXPECT_TRUE(FailsWith(Execute(*executor_, given(1, 2, 0)), "iou_threshold is 2"));
}

TEST_F(DataDependentSize, NonMaxSuppressionReadsCentersAndSizes) {
  Finish({AddNonMaxSuppression(
      builder_, {DynamicInput({1, -3, 4}), DynamicInput({1, 1, -3}), Ints({9}), Scalar(0.3)},
      {.center_point_box = true})});
  EXPECT_TRUE(Maps({Floats({1, 3, 4}, {0, 0, 8, 1, 2, 0, 8, 1, 0, 2, 8, 1}), Counting({1, 1, 3})},
                   {Int64s({2, 3}, {0, 0, 2, 0, 0, 1})}));
  EXPECT_TRUE(Maps({Floats({1, 0, 4}, {}), Floats({1, 1, 0}, {})}, {Int64s({0, 3}, {})}));
}

TEST_F(DataDependentSize, TopKWaitsForItsK) {
  Value* x = Input({4});
  Finish(OpWithOutputs(2, "TopK", {x, Op("Abs", {Input({1}, DataType::kI64)})}));
  const Tensor values = FloatList({3, 9, 1, 4});
  EXPECT_TRUE(Maps({values, IntList({2})}, {FloatList({9, 4}), IntList({1, 3})}));
  EXPECT_TRUE(Maps({values, IntList({0})}, {FloatList({}), IntList({})}));
  EXPECT_TRUE(FailsWith(Execute(*executor_, {values, IntList({5})}), "K is 5"));
}

}  // namespace
}  // namespace strop
