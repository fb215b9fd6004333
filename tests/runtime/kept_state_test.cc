// State that a session keeps, and outputs that are bound to an input's memory: what they cost, and
// the edges of their contracts. random_state_test.cc checks the results on other graphs.
#include "runtime/bound_plan.h"
#include "tests/api/allocation_watch.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

// Counts the bytes that steps write. An update in place writes its last operand of floats only.
class WriteCounter final : public StepObserver {
 public:
  int64_t Take() { return std::exchange(bytes_, 0); }

 private:
  void EnterPlan(const BoundPlan& plan) override { plan_ = &plan; }
  absl::Status RunStep(size_t index, const KernelCall& call) override {
    if (call.outputs.empty()) return absl::OkStatus();
    const Problem& problem = call.problem;
    const bool is_update = problem.op->updates_input || problem.op->name() == "Concat";
    const Operand* written = &problem.output();
    if (is_update && call.In() == call.Out()) {
      written = &problem.input(problem.op->name() == "ScatterND" ? 2 : 1);
    }
    bytes_ += static_cast<int64_t>(written->byte_size());
    return plan_->RunStep(index, call);
  }

  const BoundPlan* plan_ = nullptr;
  int64_t bytes_ = 0;
};

Attributes Branches(TestGraph& then_branch, TestGraph& else_branch) {
  return {{"then_branch", std::make_shared<const Graph>(std::move(then_branch.graph()))},
          {"else_branch", std::make_shared<const Graph>(std::move(else_branch.graph()))}};
}

Tensor CopyOf(const TensorRef& tensor) {
  return {tensor.type, tensor.dims, Bytes::CopyOf(tensor.data, tensor.byte_size())};
}

// The graph's last input and its first output are the state.
class KeptStateTest : public testing::Test, public TestGraph {
 protected:
  static constexpr int64_t kRowBytes = 2 * 3 * 4 * sizeof(float);

  Executor& Start(uint64_t memory_limit = 0) {
    ModelDefinition definition;
    definition.signatures.push_back({"main", Must(CopyGraph(graph()))});
    definition.allowance.memory = std::make_shared<MemoryBudget>(memory_limit);
    executor_.emplace(std::make_shared<CompiledModel>(std::move(definition)), 1);
    EXPECT_TRUE(Succeeds(executor_->KeepState(0, graph().inputs().size() - 1)));
    return *executor_;
  }

  absl::Status Run(const std::vector<Tensor>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      STROP_RETURN_IF_ERROR(executor_->SetInputDims(i, inputs[i].dims()));
      STROP_RETURN_IF_ERROR(executor_->BindInput(i, inputs[i].data(), inputs[i].bytes().size()));
    }
    return executor_->Run();
  }

  Tensor State() { return CopyOf(Must(executor_->inputs()).back()); }
  uint64_t HeldBytes() const { return executor_->model().definition().allowance.memory->held(); }

  // Runs on new rows of the first input's shape, and on the other samples, many times over. The
  // state must be what feeding it back gives, at the cost of a few copies of those rows.
  void ExpectAppendsCheaply(const Dims& empty) {
    Start().Observe(&writes_);
    std::vector<Tensor> inputs(samples().begin(), samples().end() - 1);
    Tensor expected = Floats(empty, {});
    for (int step = 0; step < 40; ++step) {
      inputs[0] = random().Uniform(inputs[0].dims());
      ASSERT_TRUE(Succeeds(Run(inputs)));
      std::vector<Tensor> with_state = inputs;
      with_state.push_back(expected);
      expected = Must(Interpret(graph(), with_state)).at(0);
      const int64_t written = writes_.Take();
      EXPECT_LE(written, 3 * std::ssize(inputs[0].bytes().view())) << "in step " << step;
    }
    EXPECT_EQ(CopyOf(Must(executor_->output(0))), expected);
    EXPECT_LE(executor_->model().plan_count(), 8);
  }

  WriteCounter writes_;
  std::optional<Executor> executor_;
};

TEST_F(KeptStateTest, ConcatCostsTheNewRowsAlongAnyAxis) {
  for (int64_t axis = 0; axis < 4; ++axis) {
    static_cast<TestGraph&>(*this) = TestGraph();
    Dims dims = {2, 3, 4, 5};
    Value* rows = Input(dims);
    dims[axis] = -1;
    Output(Op("Concat", {DynamicInput(dims), rows}, {{"axis", axis - 4}}));
    dims[axis] = 0;
    ExpectAppendsCheaply(dims);
  }
}

TEST_F(KeptStateTest, ViewsMayLieAroundTheConcat) {
  Value* rows = Input({2, 3, 4, 1});
  Value* past = Op("Reshape", {Op("Identity", {DynamicInput({6, -1, 4})}), Ints({2, 3, -1, 4})});
  Value* keys = Op("Concat", {Transpose(past, {0, 1, 3, 2}), rows}, {{"axis", 3}});
  Output(Op("Reshape", {Transpose(keys, {0, 1, 3, 2}), Ints({6, -1, 4})}));
  ExpectAppendsCheaply({6, 0, 4});
}

TEST_F(KeptStateTest, TheConcatMayBeInABranchThatDataChooses) {
  TestGraph with_past;
  Value* new_rows = with_past.Input({2, 3, 1, 4});
  with_past.Output(
      with_past.Op("Concat", {with_past.DynamicInput({2, 3, -1, 4}), new_rows}, {{"axis", 2}}));
  TestGraph without;
  without.Output(without.Op("Neg", {without.Input({2, 3, 1, 4})}));
  without.DynamicInput({2, 3, -1, 4});
  Value* rows = Input({2, 3, 1, 4});
  Value* uses_past = InputWith(Tensor::Scalar(DataType::kBool, 1));
  Value* present =
      Op("If", {uses_past, rows, DynamicInput({2, 3, -1, 4})}, Branches(with_past, without));
  Output(Op("Identity", {present}));
  ExpectAppendsCheaply({2, 3, 0, 4});
}

TEST_F(KeptStateTest, TensorScatterExtendsInPlace) {
  Value* rows = Input({2, 3, 1, 4});
  Value* past = DynamicInput({2, 3, -1, 4});
  Value* length = Op("Shape", {past}, {{"start", 2}, {"end", 3}});
  Output(Op("TensorScatter", {past, rows, length, Op("Add", {length, Ints({1})})}));
  ExpectAppendsCheaply({2, 3, 0, 4});
}

TEST_F(KeptStateTest, TheFirstValueTakesItsOtherSizesFromTheNewRows) {
  Value* rows = DynamicInput({-2, 3, 1, 4});
  Output(Op("TensorScatter", {DynamicInput({-1, 3, -1, -1}), rows, nullptr, Ints({1})}));
  Executor& executor = Start();
  for (const int64_t batch : {2, 5}) {
    const Tensor first = random().Uniform({batch, 3, 1, 4});
    ASSERT_TRUE(Succeeds(Run({first})));
    EXPECT_EQ(State(), first);
    executor.ResetVariables();
  }
}

TEST_F(KeptStateTest, AnOutputThatPassesItsInputOnIsNotCopied) {
  Output(Op("Identity", {DynamicInput({2, -3})}));
  Executor& executor = Start();
  ASSERT_TRUE(Succeeds(Run(samples())));
  const void* memory = executor.input_data(0);
  executor.Observe(&writes_);
  ASSERT_TRUE(Succeeds(Run({})));
  EXPECT_EQ(writes_.Take(), 0);
  EXPECT_EQ(Must(executor.output(0)).data, memory);
  EXPECT_EQ(State(), samples()[0]);
}

TEST_F(KeptStateTest, MemoryIsTheStateAndUntouchedRoom) {
  Value* rows = Input({2, 3, 1, 4});
  Output(Op("Concat", {DynamicInput({2, 3, -1, 4}), rows}, {{"axis", 2}}));
  Executor& executor = Start();
  int moves = 0;
  for (int64_t step = 1; step <= 2000; ++step) {
    const uint64_t before = HeldBytes();
    ASSERT_TRUE(Succeeds(Run({samples()[0]})));
    moves += HeldBytes() != before ? 1 : 0;
    ASSERT_LE(HeldBytes(), 2 * step * kRowBytes + 1024);
  }
  EXPECT_LE(moves, 14);
  EXPECT_LE(Must(executor.DescribePlan()).arena_bytes, 1024);
  const Tensor state = State();
  executor.ReleaseMemory();
  EXPECT_LE(HeldBytes(), 2000 * kRowBytes + 1024);
  EXPECT_EQ(State(), state);
}

TEST_F(KeptStateTest, ADecoderCompilesForItsPromptAndThenOnceForAllTokens) {
  constexpr int64_t kHeads = 4;
  constexpr int64_t kDepth = 64;
  constexpr int64_t kWidth = kHeads * kDepth;
  Value* x = Op("MatMul", {DynamicInput({-1, -1, kWidth}), Weights({kWidth, kWidth}, -0.1, 0.1)});
  Value* rows = Transpose(Op("Reshape", {x, Ints({0, 0, kHeads, kDepth})}), {0, 2, 1, 3});
  Value* cache = Op("Concat", {DynamicInput({-1, kHeads, -1, kDepth}), rows}, {{"axis", 2}});
  Output(cache);
  Output(Op("Attention", {rows, cache, cache}));
  Executor& executor = Start();
  executor.Observe(&writes_);
  const Tensor token = random().Uniform({1, 1, kWidth});
  for (int conversation = 0; conversation < 2; ++conversation) {
    executor.ResetVariables();
    ASSERT_TRUE(Succeeds(Run({random().Uniform({1, 100 + conversation, kWidth})})));
    for (int step = 0; step < 300; ++step) {
      writes_.Take();
      ASSERT_TRUE(Succeeds(Run({token})));
      // The projection, the appended rows and the attention.
      ASSERT_LE(writes_.Take(), 3 * std::ssize(token.bytes().view()));
    }
  }
  EXPECT_EQ(executor.model().plan_count(), 2);
}

TEST_F(KeptStateTest, TheMemoryLimitStopsGrowthAndLeavesTheState) {
  Value* rows = Input({2, 3, 1, 4});
  Output(Op("Concat", {DynamicInput({2, 3, -1, 4}), rows}, {{"axis", 2}}));
  Executor& executor = Start(1000 * kRowBytes);
  int64_t length = 0;
  const auto fill = [&] {
    for (; length < 1000 && Run({samples()[0]}).ok();) ++length;
  };
  EXPECT_THROW(fill(), PastMemoryLimit);
  // Moving to a larger buffer takes both for a moment.
  EXPECT_GE(length, 480);
  EXPECT_EQ(executor.input_dims(1), Dims({2, 3, length, 4}));
  executor.ResetVariables();
  ASSERT_TRUE(Succeeds(Run({samples()[0]})));
  EXPECT_EQ(State(), samples()[0]);
}

TEST_F(KeptStateTest, AFailedAllocationLeavesTheState) {
  Value* rows = Input({2, 3, 1, 4});
  Value* longer = Op("Concat", {DynamicInput({2, 3, -1, 4}), rows}, {{"axis", 2}});
  Output(Op("TensorScatter", {longer, Op("Neg", {rows})}));
  Executor& executor = Start();
  Tensor expected = Floats({2, 3, 0, 4}, {});
  int failures = 0;
  for (int step = 0; step < 10; ++step) {
    const std::vector<Tensor> inputs = {random().Uniform({2, 3, 1, 4})};
    for (int first = 0;; first += 1 + first / 16) {
      try {
        const AllocationWatch watch(first, first);
        ASSERT_TRUE(Run(inputs).ok());
        break;
      } catch (const std::bad_alloc&) {
        ++failures;
      }
      if (step > 0) {
        ASSERT_EQ(State(), expected) << step << ", " << first;
      }
    }
    expected = Must(Interpret(graph(), {inputs[0], expected})).at(0);
    ASSERT_EQ(CopyOf(Must(executor.output(0))), expected);
  }
  EXPECT_GT(failures, 10);
}

TEST_F(KeptStateTest, FixedStateStartsAtZerosAndAllocatesNothing) {
  Value* x = Input({2});
  Output(Op("Add", {Input({2}), x}));
  Executor& executor = Start();
  const std::vector<Tensor> inputs = {FloatList({1, 2})};
  for (int run = 0; run < 2; ++run) ASSERT_TRUE(Succeeds(Run(inputs)));
  {
    const AllocationWatch watch;
    EXPECT_TRUE(executor.Run().ok());
    EXPECT_EQ(watch.count(), 0);
  }
  EXPECT_EQ(State(), FloatList({3, 6}));
  static_cast<float*>(Must(executor.InputBuffer(1)))[0] = 10;
  ASSERT_TRUE(Succeeds(Run(inputs)));
  EXPECT_EQ(State(), FloatList({11, 8}));
  executor.ResetVariables();
  EXPECT_EQ(State(), FloatList({0, 0}));
}

TEST_F(KeptStateTest, DataThatTheInputHadIsTheFirstValue) {
  Output(Op("Neg", {DynamicInput({-2})}));
  Executor executor(Compile(graph()), 1);
  Must(Execute(executor, {FloatList({1, 2})}));
  std::array<float, 2> first = {3, 4};
  ASSERT_TRUE(Succeeds(executor.BindInput(0, first.data(), sizeof(first))));
  ASSERT_TRUE(Succeeds(executor.KeepState(0, 0)));
  first = {};
  EXPECT_EQ(Must(Execute(executor, {})).at(0), FloatList({-3, -4}));
  EXPECT_EQ(Must(Execute(executor, {})).at(0), FloatList({3, 4}));
  executor.ResetVariables();
  EXPECT_EQ(executor.input_dims(0), Dims({2}));
}

TEST_F(KeptStateTest, AKeptOutputMayBeBoundButItsMemoryMayNot) {
  Value* rows = Input({2, 1});
  Output(Op("Concat", {DynamicInput({2, -1}), rows}, {{"axis", 1}}));
  Executor& executor = Start();
  std::array<float, 4> seen{};
  ASSERT_TRUE(Succeeds(executor.BindOutput(0, seen.data(), sizeof(seen))));
  ASSERT_TRUE(Succeeds(Run({Floats({2, 1}, {1, 2})})));
  ASSERT_TRUE(Succeeds(Run({Floats({2, 1}, {3, 4})})));
  EXPECT_EQ(seen, (std::array<float, 4>{1, 3, 2, 4}));
  EXPECT_TRUE(FailsWith(Run({Floats({2, 1}, {5, 6})}), "its buffer has 16"));
  EXPECT_EQ(State(), Floats({2, 2}, {1, 3, 2, 4}));
  void* state = Must(executor.InputBuffer(1));
  EXPECT_TRUE(FailsWith(executor.BindInput(0, state, 8), "own memory"));
  EXPECT_TRUE(FailsWith(executor.BindOutput(0, state, 16), "own memory"));
}

TEST_F(KeptStateTest, PortsThatDoNotFitAreRefused) {
  Value* list = DynamicInput({-2});
  Value* pair = Input({2});
  for (Value* output :
       {Op("Neg", {list}), Op("Shape", {pair}), Op("Transpose", {Input({3})}), pair}) {
    Output(output);
  }
  Executor executor(Compile(graph()), 1);
  EXPECT_TRUE(FailsWith(executor.KeepState(4, 0), "no output 4"));
  EXPECT_TRUE(FailsWith(executor.KeepState(0, 3), "no input 3"));
  EXPECT_TRUE(FailsWith(executor.KeepState(1, 0), "it is int64"));
  EXPECT_TRUE(FailsWith(executor.KeepState(2, 1), "it is float32 3, not float32 2"));
  for (int time = 0; time < 2; ++time) ASSERT_TRUE(Succeeds(executor.KeepState(0, 1)));
  EXPECT_TRUE(FailsWith(executor.KeepState(0, 0), "kept already"));
  EXPECT_TRUE(FailsWith(executor.KeepState(3, 1), "another output"));
  Must(executor.InputBuffer(2));
  Must(Execute(executor, {FloatList({1, 2})}));
  EXPECT_TRUE(FailsWith(Execute(executor, {FloatList({1, 2, 3})}), "cannot be kept"));
  EXPECT_EQ(Must(Execute(executor, {FloatList({5, 6})})).at(3), FloatList({-1, -2}));
}

TEST_F(KeptStateTest, ACancelledRunLeavesTheState) {
  class Canceller final : public StepObserver {
   public:
    explicit Canceller(Executor& executor) : executor_(executor) {}

   private:
    void EnterPlan(const BoundPlan& plan) override { plan_ = &plan; }
    absl::Status RunStep(size_t index, const KernelCall& call) override {
      executor_.Cancel();
      return plan_->RunStep(index, call);
    }

    Executor& executor_;
    const BoundPlan* plan_ = nullptr;
  };
  Value* rows = Input({1, 1, 2});
  Output(Op("TensorScatter", {Input({1, 2, 2}), rows}));
  Executor& executor = Start();
  Canceller canceller(executor);
  for (const float old : {0.0F, 5.0F}) {
    ASSERT_TRUE(Succeeds(Run({Floats({1, 1, 2}, {old, old})})));
    executor.Observe(&canceller);
    EXPECT_TRUE(FailsWith(Run({Floats({1, 1, 2}, {7, 8})}), "cancelled"));
    EXPECT_EQ(State(), Floats({1, 2, 2}, {old, old, 0, 0}));
    executor.Observe(nullptr);
  }
}

TEST_F(KeptStateTest, OneBufferForPastAndPresentCostsTheNewRows) {
  Value* rows = Input({1, 2, 1, 2});
  Value* start = InputWith(Int64s({1}, {0}));
  Output(Op("TensorScatter", {Input({1, 2, 3, 2}), rows, start}));
  Output(Op("Concat", {DynamicInput({1, -1, 2}), Op("Reshape", {rows, Ints({1, 2, 2})})},
            {{"axis", 1}}));
  Executor executor(Compile(graph()), 1);
  executor.Observe(&writes_);
  std::array<float, 12> cache{};
  std::array<float, 12> list{};
  ASSERT_TRUE(Succeeds(executor.BindOutput(0, cache.data(), sizeof(cache))));
  ASSERT_TRUE(Succeeds(executor.BindOutput(1, list.data(), sizeof(list))));
  for (int64_t step = 0; step < 3; ++step) {
    const auto x = static_cast<float>(step + 1);
    Must(Execute(executor, {Floats({1, 2, 1, 2}, {x, x, -x, -x}),
                            Int64s({1}, {step}),
                            {DataType::kF32, {1, 2, 3, 2}, Bytes::Borrow(&cache, sizeof(cache))},
                            {DataType::kF32, {1, 2 * step, 2}, Bytes::Borrow(&list, 16 * step)}}));
    EXPECT_EQ(writes_.Take(), 2 * 16);
  }
  EXPECT_EQ(cache, (std::array<float, 12>{1, 1, 2, 2, 3, 3, -1, -1, -2, -2, -3, -3}));
  EXPECT_EQ(list, (std::array<float, 12>{1, 1, -1, -1, 2, 2, -2, -2, 3, 3, -3, -3}));
  ASSERT_TRUE(Succeeds(executor.BindOutput(1, &list[1], 44)));
  EXPECT_TRUE(FailsWith(executor.Run(), "starts elsewhere"));
}

TEST_F(KeptStateTest, ALoopAppendsInPlace) {
  constexpr int64_t kTrips = 100;
  TestGraph body;
  body.InputWith(Int64s({}, {0}));
  body.Output(body.InputWith(Tensor::Scalar(DataType::kBool, 1)));
  Value* past = body.DynamicInput({2, 3, -1, 4});
  body.Output(body.Op("Concat", {past, body.Input({2, 3, 1, 4})}, {{"axis", 2}}));
  Value* rows = Input({2, 3, 1, 4});
  Output(Op("Loop", {Fixed(Int64s({}, {kTrips})), nullptr, rows, rows},
            {{"body", std::make_shared<const Graph>(std::move(body.graph()))}, {"carried", 1}}));
  Executor executor(Compile(graph()), 1);
  executor.Observe(&writes_);
  EXPECT_EQ(Must(Execute(executor, samples())).at(0),
            Must(RunOp("Tile", {samples()[0], Tensor::OfInts({1, 1, kTrips + 1, 1})})));
  // Each row is appended, and put in the model's own order at the end.
  EXPECT_LE(writes_.Take(), (2 * kTrips + 5) * kRowBytes);
  executor.Observe(nullptr);
  const AllocationWatch watch;
  EXPECT_TRUE(executor.Run().ok());
  EXPECT_EQ(watch.count(), 0);
}

}  // namespace
}  // namespace strop
