#include "optimizer/passes/optimizer.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class RandomOperator : public testing::Test, public TestGraph {};

TEST_F(RandomOperator, IsNeitherFoldedNorMerged) {
  Value* like = Weights({16});
  Output(Op("RandomNormalLike", {like}));
  Output(Op("RandomNormalLike", {like}));
  Must(Optimize(graph(), {}));
  Executor executor(Compile(graph()));
  const std::vector<Tensor> first = Must(Execute(executor, {}));
  EXPECT_FALSE(first[0] == first[1]);
  EXPECT_FALSE(first[0] == Must(Execute(executor, {}))[0]);
}

TEST_F(RandomOperator, RepeatsInEachSessionWithASeed) {
  Output(Op("RandomUniformLike", {Weights({16})}, {{"seed", 3.0F}}));
  Executor one(Compile(graph()));
  Executor other(Compile(graph()));
  EXPECT_EQ(Must(Execute(one, {})), Must(Execute(other, {})));
}

TEST_F(RandomOperator, HasTheMeanAndVarianceAskedFor) {
  const auto check = [](absl::string_view op, Attributes attrs, double mean, double variance) {
    constexpr int64_t kCount = 20001;
    attrs.Set("seed", 1.0F);
    attrs.Set("dtype", static_cast<int64_t>(DataType::kF32));
    double sum = 0;
    double squares = 0;
    for (const double x :
         Must(RunOp(op, {Tensor::Zeros(DataType::kU8, {kCount})}, attrs)).ToDoubles()) {
      sum += x;
      squares += (x - mean) * (x - mean);
    }
    EXPECT_NEAR(sum / kCount, mean, 0.05);
    EXPECT_NEAR(squares / kCount, variance, 0.15);
  };
  check("RandomNormalLike", {{"mean", 5.0F}, {"scale", 2.0F}}, 5, 4);
  check("RandomUniformLike", {{"low", -2.0F}, {"high", 4.0F}}, 1, 3);
}

}  // namespace
}  // namespace strop
