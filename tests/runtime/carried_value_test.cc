// What passes from one iteration of a loop, or one run of a model, to the next.
#include "runtime/bound_plan.h"
#include "tests/api/allocation_watch.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class ScatterCounter final : public StepObserver {
 public:
  int in_place = 0;
  int copying = 0;

 private:
  void EnterPlan(const BoundPlan& plan) override { plan_ = &plan; }
  absl::Status RunStep(size_t index, const KernelCall& call) override {
    if (call.problem.op->name() == "ScatterND") ++(call.In() == call.Out() ? in_place : copying);
    return plan_->RunStep(index, call);
  }

  const BoundPlan* plan_ = nullptr;
};

class LoopBody : public TestGraph {
 public:
  Value* const iteration = InputWith(Int64s({}, {0}));

  LoopBody() { Output(InputWith(Tensor::Scalar(DataType::kBool, 1))); }
  Value* WriteRow(Value* list, Value* row) {
    return Op("ScatterND", {list, Op("Reshape", {iteration, Ints({1})}), row});
  }
  Attributes Finish(int64_t carried) {
    return {{"body", std::make_shared<const Graph>(std::move(graph()))}, {"carried", carried}};
  }
};

class CarriedValues : public testing::Test, public TestGraph {
 protected:
  Value* Trips(int64_t count) { return Fixed(Int64s({}, {count})); }

  // The graph's last input and output are a variable of 3 zeros.
  Executor& WithVariable() {
    ModelDefinition definition{.variables = {{"cache", Floats({3}, {0, 0, 0})}}};
    definition.signatures.push_back({"main", std::move(graph()), {0}, {0}});
    executor_.emplace(std::make_shared<CompiledModel>(std::move(definition)), 1);
    executor_->Observe(&scatters_);
    return *executor_;
  }

  ScatterCounter scatters_;
  std::optional<Executor> executor_;
};

TEST_F(CarriedValues, ABodyIsCompiledOnceHoweverItsValuesGrow) {
  LoopBody body;
  Value* rows = body.DynamicInput({-1, 256});
  Value* sums =
      body.Op("ReduceMean", {body.Op("MatMul", {rows, body.Input({256, 256})}), body.Ints({0})});
  body.Output(body.Op("Concat", {rows, sums}, {{"axis", 0}}));
  Output(Op("Loop", {Trips(200), nullptr, Input({1, 256}), Weights({256, 256}, -0.1, 0.1)},
            body.Finish(1)));
  Executor executor(Compile(graph()), 1);
  Executor reference(Compile(graph(), {.backend = Backend::kEigen}), 1);
  EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), Must(Execute(reference, samples()))));
  // The stage that leads to the loop, and the body, whose captured weights are packed.
  EXPECT_EQ(executor.model().plan_count(), 2);
  EXPECT_GE(executor.model().packed_weight_bytes(),
            HostTarget().features != 0 ? 256U * 256 * 4 : 0);
  Must(Execute(executor, samples()));
  const AllocationWatch watch;
  EXPECT_TRUE(executor.Run().ok());
  EXPECT_EQ(watch.count(), 0);
}

TEST_F(CarriedValues, AListIsCopiedOnceAndThenWrittenInPlace) {
  LoopBody body;
  Value* list = body.Input({4});
  body.Output(body.WriteRow(list, body.Op("ReduceSum", {list}, {{"keepdims", 0}})));
  Value* start = Input({4});
  Output(Op("Loop", {Trips(4), nullptr, start}, body.Finish(1)));
  Executor executor(Compile(graph()), 1);
  executor.Observe(&scatters_);
  const Tensor ones = Floats({4}, {1, 1, 1, 1});
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Must(Execute(executor, {ones})).at(0), Floats({4}, {4, 7, 13, 25}));
  }
  EXPECT_EQ(ones, Floats({4}, {1, 1, 1, 1}));
  EXPECT_EQ(scatters_.copying, 2);
  EXPECT_EQ(scatters_.in_place, 6);
}

TEST_F(CarriedValues, AListWhoseOldRowsAreStillNeededIsCopied) {
  LoopBody body;
  Value* list = body.Input({2});
  body.Input({2});
  body.Output(body.WriteRow(list, body.Scalar(9)));
  body.Output(body.Op("Reshape", {list, body.Ints({2})}));
  Value* start = Input({2});
  for (Value* output :
       OpWithOutputs(2, "Loop", {Trips(2), nullptr, start, start}, body.Finish(2))) {
    Output(output);
  }
  Executor executor(Compile(graph()), 1);
  EXPECT_TRUE(AllNear(Must(Execute(executor, {Floats({2}, {1, 2})})),
                      {Floats({2}, {9, 9}), Floats({2}, {9, 2})}));
}

TEST_F(CarriedValues, ValuesMayChangePlacesOrBeTheSame) {
  LoopBody body;
  Value* a = body.Input({1});
  Value* b = body.Input({1});
  Value* c = body.Input({1});
  Value* d = body.Input({1});
  Value* sum = body.Op("Sum", {a, c, d});
  for (Value* next : {b, a, sum, sum}) body.Output(next);
  Value* zero = Fixed(Floats({1}, {0}));
  for (Value* output : OpWithOutputs(
           4, "Loop", {Trips(3), nullptr, Input({1}), Input({1}), zero, zero}, body.Finish(4))) {
    Output(output);
  }
  Executor executor(Compile(graph()), 1);
  const Tensor one = Floats({1}, {1});
  const Tensor ten = Floats({1}, {10});
  const Tensor total = Floats({1}, {25});
  EXPECT_TRUE(AllNear(Must(Execute(executor, {one, ten})), {ten, one, total, total}));
}

TEST_F(CarriedValues, AVariableIsUpdatedInPlaceAndAFailedRunUndoesThat) {
  Value* places = InputWith(Int64s({2, 1}, {0, 0}));
  Value* updates = Input({2});
  Value* picks = InputWith(Int64s({3}, {0, 1, 2}));
  Value* cache = Op("ScatterND", {Input({3}), places, updates});
  Output(Op("Gather", {cache, picks}));
  Output(cache);
  Executor& executor = WithVariable();
  const auto write = [&](int64_t first, int64_t second, float value, int64_t last_pick = 2) {
    return Execute(executor, {Int64s({2, 1}, {first, second}), Floats({2}, {value, value}),
                              Int64s({3}, {0, 1, last_pick})});
  };
  EXPECT_EQ(Must(write(0, 0, 1)).at(0), Floats({3}, {1, 0, 0}));
  EXPECT_TRUE(FailsWith(write(0, 0, 7, /*last_pick=*/3), "(Gather)"));
  EXPECT_TRUE(FailsWith(write(0, 3, 7), "(ScatterND)"));
  float too_small = 0;
  ASSERT_TRUE(Succeeds(executor.BindOutput(0, &too_small, sizeof(too_small))));
  EXPECT_TRUE(FailsWith(write(0, 2, 7), "its buffer has 4"));
  ASSERT_TRUE(Succeeds(executor.BindOutput(0, nullptr, 0)));
  EXPECT_EQ(Must(write(1, 1, 2)).at(0), Floats({3}, {1, 2, 0}));
  EXPECT_EQ(scatters_.copying, 0);
  EXPECT_EQ(scatters_.in_place, 5);
  executor.ResetVariables();
  EXPECT_EQ(Must(write(2, 2, 3)).at(0), Floats({3}, {0, 0, 3}));
}

TEST_F(CarriedValues, AnUpdateThatIsAlsoViewedIsUndoneWhenALaterStageFails) {
  Value* place = InputWith(Int64s({1, 1}, {0}));
  Value* shape = InputWith(Int64s({1}, {3}));
  Value* cache = Op("ScatterND", {Input({3}), place, Fixed(Floats({1}, {7}))});
  Output(Op("Reshape", {cache, Ints({1, 3})}));
  Output(Op("Reshape", {cache, shape}));
  Output(cache);
  Executor& executor = WithVariable();
  EXPECT_TRUE(FailsWith(Execute(executor, {Int64s({1, 1}, {0}), Int64s({1}, {4})}), "(Reshape)"));
  EXPECT_EQ(Must(Execute(executor, {Int64s({1, 1}, {2}), Int64s({1}, {3})})).at(1),
            Floats({3}, {0, 0, 7}));
}

TEST_F(CarriedValues, AVariableWhoseOldValueIsAnOutputIsCopied) {
  Value* update = Input({1});
  Value* cache = Input({3});
  Output(cache);
  Output(Op("ScatterND", {cache, Fixed(Int64s({1, 1}, {1})), update}));
  Executor& executor = WithVariable();
  EXPECT_EQ(Must(Execute(executor, {Floats({1}, {5})})).at(0), Floats({3}, {0, 0, 0}));
  EXPECT_EQ(Must(Execute(executor, {Floats({1}, {6})})).at(0), Floats({3}, {0, 5, 0}));
  EXPECT_EQ(scatters_.in_place, 0);
}

}  // namespace
}  // namespace strop
