// If and Loop at run time.
#include <thread>

#include "schema/ops/selection.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

Tensor Truth(bool value) { return Tensor::Scalar(DataType::kBool, value ? 1 : 0); }
Tensor Count(int64_t value) { return Int64s({}, {value}); }

std::shared_ptr<const Graph> Share(TestGraph& graph) {
  return std::make_shared<const Graph>(std::move(graph.graph()));
}

// x if true, else x joined to itself.
Attributes BranchesOfDifferentShapes() {
  TestGraph same;
  same.Output(same.DynamicInput({-1}));
  TestGraph doubled;
  Value* x = doubled.DynamicInput({-1});
  doubled.Output(doubled.Op("Concat", {x, x}, {{"axis", 0}}));
  return {{"then_branch", Share(same)}, {"else_branch", Share(doubled)}};
}

// (a, b) becomes (b, a + b) while b < limit, and every a is stacked.
Attributes FibonacciBody() {
  TestGraph body;
  body.InputWith(Count(0));
  body.InputWith(Truth(true));
  Value* a = body.Input({});
  Value* b = body.Input({});
  Value* limit = body.Input({});
  Value* sum = body.Op("Add", {a, b});
  for (Value* output : {body.Op("Less", {sum, limit}), b, sum, a}) body.Output(output);
  return {{"body", Share(body)}, {"carried", 2}};
}

class ControlFlow : public testing::Test, public TestGraph {};

TEST_F(ControlFlow, AnIfFollowsItsConditionFromRunToRun) {
  Value* condition = InputWith(Truth(true));
  Value* x = Op("Neg", {Input({2})});
  Output(Op("Abs", {Op("If", {condition, x}, BranchesOfDifferentShapes())}));
  Output(x);
  Executor executor(Compile(graph()));
  const Tensor input = Floats({2}, {1, 2});
  const Tensor negated = Floats({2}, {-1, -2});
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(AllNear(Must(Execute(executor, {Truth(true), input})), {input, negated}));
    EXPECT_TRUE(AllNear(Must(Execute(executor, {Truth(false), input})),
                        {Floats({4}, {1, 2, 1, 2}), negated}));
  }
}

TEST_F(ControlFlow, AnIfOnASizeIsGoneFromThePlan) {
  Value* x = DynamicInput({-2});
  Output(Op("If", {Op("Greater", {Op("Size", {x}), Fixed(Count(2))}), x},
            BranchesOfDifferentShapes()));
  Executor executor(Compile(graph()));
  EXPECT_EQ(Must(Execute(executor, {Floats({1}, {5})})).at(0), Floats({2}, {5, 5}));
  const PlanInfo plan = Must(executor.DescribePlan());
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.steps[0].op, "Concat");
}

TEST_F(ControlFlow, ALoopStopsAtItsCountOrItsCondition) {
  Value* trips = InputWith(Count(0));
  for (Value* output : OpWithOutputs(3, "Loop", {trips, nullptr, Scalar(1), Scalar(1), Input({})},
                                     FibonacciBody())) {
    Output(output);
  }
  Executor executor(Compile(graph()));
  const auto run = [&](int64_t count, float limit) {
    return Must(Execute(executor, {Count(count), Floats({}, {limit})}));
  };
  EXPECT_TRUE(AllNear(run(3, 100), {Floats({}, {3}), Floats({}, {5}), Floats({3}, {1, 1, 2})}));
  EXPECT_TRUE(
      AllNear(run(99, 10), {Floats({}, {8}), Floats({}, {13}), Floats({5}, {1, 1, 2, 3, 5})}));
  EXPECT_TRUE(AllNear(run(0, 100), {Floats({}, {1}), Floats({}, {1}), Floats({0}, {})}));
}

TEST_F(ControlFlow, ALongRowOfStagesCarriesEarlyValuesToItsEnd) {
  Value* limit = Input({});
  Value* x = DynamicInput({-1});
  Value* early = Op("Neg", {x});
  Builder builder(graph());
  for (int i = 0; i < 30; ++i) {
    Value* is_long = Op("Greater", {Op("ReduceSum", {x}, {{"keepdims", 0}}), limit});
    x = Op("If", {is_long, x}, BranchesOfDifferentShapes());
    x = AddCompress(builder, x, Op("Greater", {x, Scalar(0)}));
    if (i == 12) Output(x);
  }
  Output(Op("Concat", {early, x}, {{"axis", 0}}));
  Executor executor(Compile(graph()));
  for (const auto& [most, count] : {std::pair(2.5F, 4), {0.5F, 1}, {2.5F, 4}, {5.0F, 8}}) {
    std::vector<float> ones(count, 1);
    const Tensor middle = Floats({count}, ones);
    ones.insert(ones.begin(), -1);
    EXPECT_TRUE(AllNear(Must(Execute(executor, {Floats({}, {most}), Floats({1}, {1})})),
                        {middle, Floats({count + 1}, ones)}));
  }
}

TEST_F(ControlFlow, AnEndlessLoopStopsWhenCancelled) {
  Output(Op("Loop", {nullptr, nullptr, Scalar(0), Scalar(0), Input({})}, FibonacciBody()));
  Executor executor(Compile(graph()));
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        executor.Cancel();
        std::this_thread::yield();
      }
    });
    EXPECT_EQ(Execute(executor, {Floats({}, {1})}).status().code(), absl::StatusCode::kCancelled);
  }
  EXPECT_EQ(Must(Execute(executor, {Floats({}, {-1})})).at(0), Floats({}, {0}));
}

}  // namespace
}  // namespace strop
