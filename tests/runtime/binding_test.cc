// One compiled plan at many sizes: what binding may cost, and when a stage is compiled again.
#include <latch>
#include <thread>

#include "runtime/plan.h"
#include "schema/ops/selection.h"
#include "tests/api/allocation_watch.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class Binding : public testing::Test, public TestGraph {
 protected:
  // With shape arithmetic, a causal mask, and GEMMs of both constant and computed weights.
  void BuildAttention() {
    Value* x = DynamicInput({-8, 32});
    Value* length = Op("Gather", {Op("Shape", {x}), Fixed(Int64s({}, {0}))});
    Value* places = Op("Range", {Fixed(Int64s({}, {0})), length, Fixed(Int64s({}, {1}))});
    Value* is_past = Op("LessOrEqual", {places, Op("Unsqueeze", {places, Ints({1})})});
    Value* query = Op("MatMul", {x, Weights({32, 32})});
    Value* scores = Op("MatMul", {query, Transpose(x, {1, 0})});
    scores = Op("Softmax", {Op("Where", {is_past, scores, Scalar(-1e4)})});
    Value* shape =
        Op("Concat", {Op("Unsqueeze", {length, Ints({0})}), Ints({4, 8})}, {{"axis", 0}});
    Output(Op("Reshape", {Op("MatMul", {scores, x}), shape}));
  }

  void Start(int threads = 1) {
    model_ = std::const_pointer_cast<CompiledModel>(Compile(graph()));
    executor_.emplace(model_, threads);
  }

  testing::AssertionResult IsRightAt(const std::vector<Dims>& sizes) {
    std::vector<Tensor> inputs;
    inputs.reserve(sizes.size());
    for (const Dims& dims : sizes) inputs.push_back(random().Uniform(dims));
    // A model of its own is compiled for just these sizes.
    Executor reference(Compile(graph(), {.backend = Backend::kReference}), 1);
    return AllNear(Must(Execute(*executor_, inputs)), Must(Execute(reference, inputs)), 1e-4);
  }

  int AllocationsOfRunWith(const Tensor& input) {
    const AllocationWatch watch;
    const bool ran = executor_->SetInputDims(0, input.dims()).ok() &&
                     executor_->BindInput(0, input.data(), input.bytes().size()).ok() &&
                     executor_->Run().ok();
    return ran ? watch.count() : -1;
  }

  std::shared_ptr<CompiledModel> model_;
  std::optional<Executor> executor_;
};

TEST_F(Binding, RepeatedStepsShareABindingOnlyWhileTheirSizesAgree) {
  for (int layer = 0; layer < 3; ++layer) {
    Value* x = DynamicInput({-4, -6});
    Value* first_rows = Op("Slice", {x, Op("Shape", {DynamicInput({-1})}), Ints({3})});
    Output(Op("Softmax", {Op("Concat", {x, first_rows}, {{"axis", 0}})}));
  }
  Start();
  ASSERT_TRUE(IsRightAt({{4, 6}, {1}, {4, 6}, {1}, {4, 6}, {1}}));
  const PlanList plans = Must(executor_->ListPlans());
  const auto has_twin = [](const Step& step) { return step.twin >= 0; };
  EXPECT_EQ(std::ranges::count_if(plans.front()->program.steps, has_twin), 6);
  for (int run = 0; run < 100; ++run) {
    std::vector<Dims> sizes;
    for (int layer = 0; layer < 3; ++layer) {
      sizes.push_back({random().Int(4, 5), random().Chance(0.8) ? 6 : 9});
      sizes.push_back({random().Int(1, 2)});
    }
    ASSERT_TRUE(IsRightAt(sizes)) << run;
  }
  EXPECT_EQ(model_->plan_count(), 1);
}

TEST_F(Binding, NewSizesCompileAndPackNothing) {
  BuildAttention();
  Start();
  ASSERT_TRUE(IsRightAt({{8, 32}}));
  const int packed = model_->pack_count();
  for (const int64_t length : {9, 1, 40, 0, 8, 33})
    EXPECT_TRUE(IsRightAt({{length, 32}})) << length;
  EXPECT_EQ(model_->plan_count(), 1);
  EXPECT_EQ(model_->pack_count(), packed);
}

TEST_F(Binding, AMaskIsMadeBySteps) {
  BuildAttention();
  Start();
  ASSERT_TRUE(IsRightAt({{3, 32}}));
  std::set<std::string> ops;
  for (const StepInfo& step : Must(executor_->DescribePlan()).steps) ops.insert(step.op);
  EXPECT_TRUE(ops.contains("Range") && ops.contains("LessOrEqual"));
  EXPECT_FALSE(ops.contains("Shape") || ops.contains("Gather") || ops.contains("Concat"));
}

TEST_F(Binding, SizesBelowTheLargestSoFarAllocateNothing) {
  BuildAttention();
  Start();
  for (const int64_t length : {40, 39}) ASSERT_TRUE(IsRightAt({{length, 32}}));
  for (const int64_t length : {17, 38, 5, 24}) {
    EXPECT_EQ(AllocationsOfRunWith(random().Uniform({length, 32})), 0) << length;
  }
}

TEST_F(Binding, SizesThatKeepRisingSeldomAllocate) {
  BuildAttention();
  Start();
  ASSERT_TRUE(IsRightAt({{20, 32}}));
  int allocations = 0;
  for (int64_t length = 21; length <= 120; ++length) {
    allocations += std::abs(AllocationsOfRunWith(random().Uniform({length, 32})));
  }
  EXPECT_LT(allocations, 20);
}

TEST_F(Binding, ASizeThatDataDecidesIsBoundToo) {
  Builder builder(graph());
  Value* x = Input({64});
  Value* kept = AddCompress(builder, x, Op("Greater", {x, Scalar(0)}));
  Output(Op("MatMul", {Op("Unsqueeze", {kept, Ints({1})}), Weights({1, 16})}));
  Start();
  Must(Execute(*executor_, {random().Uniform({64}, 1, 2)}));
  const int plans = model_->plan_count();
  for (int run = 0; run < 10; ++run) ASSERT_TRUE(IsRightAt({{64}}));
  EXPECT_EQ(model_->plan_count(), plans);
  EXPECT_EQ(AllocationsOfRunWith(random().Uniform({64})), 0);
}

TEST_F(Binding, PreparingTellsTheSizeOfALateOutputThatDataDoesNotDecide) {
  Builder builder(graph());
  Value* x = DynamicInput({-8, -3});
  Value* places =
      Op("Cast", {AddNonZero(builder, x)}, {{"to", static_cast<int64_t>(DataType::kF32)}});
  Value* rows = Op("Slice", {x, Ints({1}), Ints({5}), Ints({0})});
  Output(Op("Mul", {rows, Op("ReduceSum", {places}, {{"keepdims", 0}})}));
  Start();
  for (const auto& [given, sliced] : {std::pair<int64_t, int64_t>(8, 4), {3, 2}, {1, 0}}) {
    ASSERT_TRUE(Succeeds(executor_->SetInputDims(0, {given, 3})));
    ASSERT_TRUE(Succeeds(executor_->Prepare()));
    EXPECT_EQ(Must(executor_->output(0)).dims, Dims({sliced, 3}));
  }
}

TEST_F(Binding, NeedsNoLockThatCompilingHolds) {
  BuildAttention();
  Start();
  ASSERT_TRUE(IsRightAt({{8, 32}}));
  std::latch is_compiling(1);
  std::latch has_bound(1);
  model_->ObserveStages([&](const PlannedStage&) {
    is_compiling.count_down();
    has_bound.wait();
  });
  const std::jthread other([&] {
    Executor two_threads(model_, 2);
    Must(Execute(two_threads, samples()));
  });
  is_compiling.wait();
  EXPECT_TRUE(IsRightAt({{11, 32}}));
  has_bound.count_down();
}

TEST_F(Binding, FarSizesGetAPlanOfTheirOwnWhichOtherSessionsFind) {
  Output(Op("MatMul", {DynamicInput({-4, 256}), Weights({256, 256}, -0.1, 0.1)}));
  Start();
  for (const int64_t rows : {4, 900, 5, 700, 2, 1000}) EXPECT_TRUE(IsRightAt({{rows, 256}}));
  executor_.emplace(model_, 1);
  for (const int64_t rows : {800, 3}) EXPECT_TRUE(IsRightAt({{rows, 256}}));
  EXPECT_EQ(model_->plan_count(), 2);
}

TEST_F(Binding, TheThreadCountFollowsTheSizes) {
  Output(Op("Exp", {Op("Tanh", {DynamicInput({-4})})}));
  Start(2);
  for (const auto& [count, threads] : {std::pair(4, 1), {2'000'000, 2}, {9, 1}}) {
    EXPECT_TRUE(IsRightAt({{count}}));
    EXPECT_EQ(Must(executor_->DescribePlan()).threads, threads);
  }
  EXPECT_EQ(model_->plan_count(), 1);
}

TEST_F(Binding, AStepInPlaceGivesWayWhereItsInputIsBroadcast) {
  Output(Op("Add", {Op("Exp", {DynamicInput({-3, 4})}), DynamicInput({-3, 4})}));
  Start();
  EXPECT_TRUE(IsRightAt({{3, 4}, {3, 4}}));
  EXPECT_TRUE(IsRightAt({{1, 4}, {50, 4}}));
  EXPECT_TRUE(IsRightAt({{50, 4}, {1, 4}}));
}

TEST_F(Binding, ACopyThatOnePixelNeedsNotIsMadeForMore) {
  Output(Op("Flatten", {Conv(DynamicInput({2, 8, -1, -1}), 8)}));
  Start();
  for (const int64_t side : {1, 5, 1, 2}) EXPECT_TRUE(IsRightAt({{2, 8, side, side}})) << side;
}

TEST_F(Binding, SizesThatDoNotMatchAreAnErrorThatLeavesNoTrace) {
  Output(Op("Add", {Op("Exp", {DynamicInput({-3})}), DynamicInput({-3})}));
  Start();
  EXPECT_TRUE(IsRightAt({{3}, {3}}));
  EXPECT_TRUE(
      FailsWith(Execute(*executor_, {random().Uniform({5}), random().Uniform({3})}), "(Add)"));
  EXPECT_TRUE(IsRightAt({{5}, {5}}));
  EXPECT_TRUE(IsRightAt({{3}, {3}}));
  EXPECT_EQ(model_->plan_count(), 1);
}

}  // namespace
}  // namespace strop
