#include "runtime/executor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class ExecutorTest : public testing::Test, public TestGraph {
 protected:
  testing::AssertionResult RunsLikeTheReference(Executor& executor,
                                                const std::vector<Tensor>& inputs) {
    return AllNear(Must(Execute(executor, inputs)), Must(Interpret(graph(), inputs)));
  }
};

TEST_F(ExecutorTest, TakesShapesFromTheInputsGiven) {
  Output(Op("Flatten", {Conv(DynamicInput({-1, 3, -4, -4}), 4)}));
  Executor executor(Compile(graph()));
  EXPECT_TRUE(FailsWith(executor.Run(), "needs its sizes set"));
  for (const Dims& dims :
       std::vector<Dims>{{1, 3, 4, 4}, {2, 3, 9, 5}, {0, 3, 4, 4}, {1, 3, 4, 4}}) {
    EXPECT_TRUE(RunsLikeTheReference(executor, {random().Uniform(dims)}));
  }
}

TEST_F(ExecutorTest, NamesWhatIsWrongWithAnInput) {
  Output(Op("Add", {DynamicInput({-2, 3}), DynamicInput({-2, 3})}));
  Executor executor(Compile(graph()));
  EXPECT_TRUE(FailsWith(executor.SetInputDims(0, {2, 4}), "'x0' has the shape 2x4"));
  EXPECT_TRUE(FailsWith(executor.SetInputDims(0, {-1, 3}), "negative"));
  EXPECT_TRUE(FailsWith(executor.SetInputDims(2, {2, 3}), "no input 2"));
  EXPECT_TRUE(FailsWith(Execute(executor, {random().Uniform({2, 3}), random().Uniform({4, 3})}),
                        "node 'Add0' (Add): the shapes 2x3 and 4x3"));
  ASSERT_TRUE(Succeeds(executor.SetInputDims(1, {2, 3})));
  EXPECT_TRUE(FailsWith(executor.BindInput(1, samples()[1].data(), 20), "24 bytes, not 20"));
  EXPECT_TRUE(FailsWith(executor.Run(), "'x1' has no data"));
  EXPECT_TRUE(RunsLikeTheReference(executor, samples()));
}

TEST_F(ExecutorTest, NamesTheNodeThatBadDataStops) {
  Output(Op("Gather", {Weights({3}), InputWith(Int64s({1}, {5}))}));
  Executor executor(Compile(graph()));
  EXPECT_TRUE(FailsWith(Execute(executor, samples()), "node 'Gather0' (Gather)"));
  EXPECT_TRUE(FailsWith(executor.output(0), "only after a run"));
}

TEST_F(ExecutorTest, WritesEveryKindOfOutputToBoundBuffers) {
  Value* x = InputWith(Floats({2}, {1, 2}));
  Value* negated = Op("Neg", {x});
  for (Value* output : {negated, negated, x, Fixed(Floats({2}, {7, 8}))}) Output(output);
  Executor executor(Compile(graph()));
  std::array<float, 8> memory{};
  for (size_t i = 0; i < 4; ++i) ASSERT_TRUE(Succeeds(executor.BindOutput(i, &memory[2 * i], 8)));
  Must(Execute(executor, samples()));
  EXPECT_EQ(memory, (std::array<float, 8>{-1, -2, -1, -2, 1, 2, 7, 8}));

  ASSERT_TRUE(Succeeds(executor.BindOutput(0, memory.data(), 4)));
  EXPECT_TRUE(FailsWith(executor.Run(), "takes 8 bytes, and its buffer has 4"));
  ASSERT_TRUE(Succeeds(executor.BindOutput(0, &memory[1], 8)));
  EXPECT_TRUE(FailsWith(executor.Run(), "overlaps"));
}

TEST_F(ExecutorTest, AnOutputThatRepeatsAnInputKeepsItsValue) {
  Output(Input({1}));
  Executor executor(Compile(graph()));
  auto* input = static_cast<float*>(Must(executor.InputBuffer(0)));
  *input = 3;
  ASSERT_TRUE(Succeeds(executor.Run()));
  *input = 4;
  EXPECT_EQ(*static_cast<const float*>(Must(executor.output(0)).data), 3);
}

TEST_F(ExecutorTest, KeepsAndResetsVariables) {
  Value* x = Input({1});
  Value* total = Input({1});
  Output(total);
  Output(Op("Add", {x, total}));
  ModelDefinition definition{.variables = {{"total", Floats({1}, {10})}}};
  definition.signatures.push_back({"main", std::move(graph()), {0}, {0}});
  Executor executor(std::make_shared<CompiledModel>(std::move(definition)));
  const auto add = [&](float value) {
    return Must(Execute(executor, {Floats({1}, {value})})).at(0);
  };
  EXPECT_EQ(add(1), Floats({1}, {10}));
  EXPECT_EQ(add(2), Floats({1}, {11}));
  executor.ReleaseMemory();
  EXPECT_EQ(add(3), Floats({1}, {13}));
  executor.ResetVariables();
  EXPECT_EQ(add(4), Floats({1}, {10}));
}

TEST_F(ExecutorTest, RunsShapesThatDependOnData) {
  Value* reshaped = Op("Reshape", {Op("Exp", {Input({2, 6})}), InputWith(Int64s({2}, {3, 4}))});
  Output(Op("Softmax", {reshaped}));
  Executor executor(Compile(graph()));
  for (const Tensor& shape : {Int64s({2}, {3, 4}), Int64s({2}, {-1, 2}), Int64s({2}, {3, 4})}) {
    EXPECT_TRUE(RunsLikeTheReference(executor, {samples()[0], shape}));
  }
  EXPECT_TRUE(FailsWith(Execute(executor, {samples()[0], Int64s({2}, {5, 5})}), "(Reshape)"));
}

TEST_F(ExecutorTest, SessionsOnManyThreadsShareOneSetOfPackedWeights) {
  Output(Conv(Conv(Input({1, 32, 24, 24}), 32), 32));
  const auto model = Compile(graph());
  const std::vector<Tensor> expected = Must(Interpret(graph(), samples()));
  Executor first(model, 1);
  Must(Execute(first, samples()));
  const size_t packed = model->packed_weight_bytes();
  EXPECT_GE(packed, sizeof(float) * 2 * 32 * 32 * 9);

  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      Executor executor(model, 1);
      for (int run = 0; run < 5; ++run)
        EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), expected));
    });
  }
  threads.clear();
  EXPECT_EQ(model->packed_weight_bytes(), packed);
}

TEST_F(ExecutorTest, ASmallModelWakesNoThreads) {
  Output(Conv(DynamicInput({1, 32, -4, -4}), 32));
  Executor executor(Compile(graph()), 2);
  ASSERT_TRUE(Succeeds(executor.SetInputDims(0, {1, 32, 4, 4})));
  EXPECT_EQ(Must(executor.DescribePlan()).threads, 1);
  ASSERT_TRUE(Succeeds(executor.SetInputDims(0, {1, 32, 64, 64})));
  EXPECT_EQ(Must(executor.DescribePlan()).threads, 2);
}

TEST_F(ExecutorTest, StillRunsInAForkedChild) {
  Output(Conv(Input({1, 32, 48, 48}), 32));
  Executor executor(Compile(graph()), 2);
  const std::vector<Tensor> before = Must(Execute(executor, samples()));
  ASSERT_EQ(Must(executor.DescribePlan()).threads, 2);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A child that waits for threads it does not have must not hang the suite.
    _exit(Must(Execute(executor, samples())) == before ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(Must(Execute(executor, samples())), before);
}

}  // namespace
}  // namespace strop
