#include <array>

#include "tests/api/allocation_watch.h"
#include "tests/replay/replayed.h"
#include "tests/support/test_graph.h"

namespace strop::replay {
namespace {

PlannedModel Planned(TestGraph& test) {
  PlannedModel planned(std::move(test.graph()), test.samples());
  planned.Plan();
  return planned;
}

// sum = x + before, and `before` is also handed out as it is.
PlannedModel Accumulator(bool has_variable) {
  TestGraph test;
  Value* x = test.InputWith(FloatList({1, 2}));
  Value* before = test.InputWith(FloatList({0, 0}));
  test.Output(before);
  test.Output(test.Op("Add", {x, before}));
  PlannedModel planned(std::move(test.graph()), test.samples());
  if (has_variable) {
    planned.model->variables.push_back({"sum", FloatList({10, 20})});
    planned.model->signatures[0].variables_read = {0};
    planned.model->signatures[0].variables_written = {0};
    planned.inputs.pop_back();
  }
  planned.Plan();
  return planned;
}

TEST(ReplaySession, AVariableLastsFromRunToRun) {
  const PlannedModel planned = Accumulator(/*has_variable=*/true);
  const Session::Pointer session = SessionOf(planned);
  EXPECT_TRUE(AllNear(Must(RunOn(*session, planned.inputs)), {FloatList({10, 20})}));
  EXPECT_TRUE(AllNear(Must(RunOn(*session, planned.inputs)), {FloatList({11, 22})}));
  session->ResetState();
  EXPECT_TRUE(AllNear(Must(RunOn(*session, planned.inputs)), {FloatList({10, 20})}));
}

TEST(ReplaySession, KeepsAnOutputAsTheNextInput) {
  const PlannedModel planned = Accumulator(/*has_variable=*/false);
  const Session::Pointer session = SessionOf(planned);
  ASSERT_TRUE(Succeeds(session->KeepState(1, 1)));
  EXPECT_TRUE(FailsWith(session->KeepState(1, 0), "another pair"));
  for (const float runs : {0.F, 1.F, 2.F}) {
    EXPECT_TRUE(Near(Must(RunOn(*session, {planned.inputs[0]}))[0], FloatList({runs, 2 * runs})));
  }
  session->ResetState();
  EXPECT_TRUE(Near(Must(RunOn(*session, {planned.inputs[0]}))[0], FloatList({0, 0})));
}

TEST(ReplaySession, AKeptInputStartsFromTheDataThatItHas) {
  const PlannedModel planned = Accumulator(/*has_variable=*/false);
  const Session::Pointer session = SessionOf(planned);
  const std::array<float, 2> start = {5, 5};
  ASSERT_TRUE(Succeeds(session->BindInput(1, start.data(), sizeof start)));
  ASSERT_TRUE(Succeeds(session->KeepState(1, 1)));
  EXPECT_TRUE(Near(Must(RunOn(*session, {planned.inputs[0]}))[0], FloatList({5, 5})));
  EXPECT_TRUE(Near(Must(RunOn(*session, {planned.inputs[0]}))[0], FloatList({6, 7})));
}

TEST(ReplaySession, AnOutputMayBeAnInputsMemory) {
  const PlannedModel planned = Accumulator(/*has_variable=*/false);
  const Session::Pointer session = SessionOf(planned);
  std::array<float, 2> sum = {5, 5};
  ASSERT_TRUE(Succeeds(session->BindInput(1, sum.data(), sizeof sum)));
  ASSERT_TRUE(Succeeds(session->BindOutput(1, sum.data(), sizeof sum)));
  EXPECT_TRUE(Near(Must(RunOn(*session, {planned.inputs[0]}))[0], FloatList({5, 5})));
  EXPECT_EQ(sum, (std::array<float, 2>{6, 7}));
}

TEST(ReplaySession, RefusesWrongMemory) {
  const PlannedModel planned = Accumulator(/*has_variable=*/false);
  const Session::Pointer session = SessionOf(planned);
  std::array<float, 4> memory{};
  EXPECT_TRUE(FailsWith(session->Run(), "has no data"));
  EXPECT_TRUE(FailsWith(session->BindInput(0, memory.data(), 4), "takes 8 bytes, not 4"));
  EXPECT_TRUE(FailsWith(session->BindInput(0, reinterpret_cast<char*>(memory.data()) + 1, 8),
                        "not aligned"));
  Must(RunOn(*session, planned.inputs));
  EXPECT_TRUE(FailsWith(session->BindInput(0, session->Output(1), 8), "own memory"));
  ASSERT_TRUE(Succeeds(session->BindOutput(0, memory.data(), 4)));
  EXPECT_TRUE(FailsWith(session->Run(), "its buffer has 4"));
  ASSERT_TRUE(Succeeds(session->BindOutput(0, memory.data(), 8)));
  ASSERT_TRUE(Succeeds(session->BindOutput(1, &memory[1], 8)));
  EXPECT_TRUE(FailsWith(session->Run(), "overlaps another output"));
  ASSERT_TRUE(Succeeds(session->BindOutput(0, nullptr, 0)));
  ASSERT_TRUE(Succeeds(session->BindInput(0, memory.data(), 8)));
  EXPECT_TRUE(FailsWith(session->Run(), "overlaps an input that starts elsewhere"));
}

TEST(ReplaySession, ABadIndexNamesItsNode) {
  TestGraph test;
  test.Output(test.Op("Gather", {test.Weights({5, 4}), test.InputWith(Int64s({2}, {-5, 4}))}));
  const PlannedModel planned = Planned(test);
  const Session::Pointer session = SessionOf(planned);
  EXPECT_TRUE(FailsWith(RunOn(*session, {Int64s({2}, {0, 5})}), "'Gather0'"));
  EXPECT_TRUE(FailsWith(session->CheckHasOutputs(session->model().outputs[0]), "after a run"));
  EXPECT_TRUE(AllNear(Must(RunOn(*session, planned.inputs)), ExpectedOf(planned)));
}

TEST(ReplaySession, SessionsShareTheMemoryLimit) {
  TestGraph test;
  test.Output(test.Op("Relu", {test.Input({100'000})}));
  const Model::Pointer model = Must(LoadFrom(Planned(test).File(), {.memory_bytes = 1 << 20}));
  Session::Pointer first = Must(Session::Create(*model, {}));
  EXPECT_TRUE(FailsWith(Session::Create(*model, {}), "memory limit"));
  first.reset();
  EXPECT_TRUE(Succeeds(Session::Create(*model, {}).status()));
}

TEST(ReplaySession, EvenTheFirstRunAllocatesNothing) {
  TestGraph test;
  test.Output(test.Op("Softmax", {test.Conv(test.Conv(test.Input({1, 3, 64, 64}), 32), 32)}));
  const PlannedModel planned = Planned(test);
  for (const int threads : {1, 2}) {
    const Session::Pointer session = SessionOf(planned, threads);
    ASSERT_EQ(session->threads(), threads);
    session->InputBuffer(0);
    const AllocationWatch watch;
    const bool has_run = session->Run().ok();
    EXPECT_EQ(watch.count(), 0);
    EXPECT_TRUE(has_run);
  }
}

}  // namespace
}  // namespace strop::replay
