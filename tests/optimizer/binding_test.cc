// Bindings that the random tests seldom draw.
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class Binding : public testing::Test, public TestGraph {};

TEST_F(Binding, ASignalChangesFromComplexToRealAndBack) {
  Output(Op("DFT", {DynamicInput({3, 64, -2})}));
  Executor executor(Compile(graph(), {Backend::kSimd}), 1);
  for (const int64_t parts : {2, 1, 2}) {
    const std::vector<Tensor> inputs = {random().Uniform({3, 64, parts})};
    EXPECT_TRUE(AllNear(Must(Execute(executor, inputs)), Must(Interpret(graph(), inputs))));
  }
}

TEST_F(Binding, AnExpandOfAStaticShapeStillChecksItsTarget) {
  Output(Op("Expand", {Input({2, 3}), InputWith(Tensor::OfInts({2, 3}))}));
  Executor executor(Compile(graph()), 1);
  const Tensor x = samples()[0];
  EXPECT_EQ(Must(Execute(executor, {x, Tensor::OfInts({2, 3})}))[0], x);
  EXPECT_TRUE(FailsWith(Execute(executor, {x, Tensor::OfInts({2, 4})}), "do not broadcast"));
  EXPECT_EQ(Must(Execute(executor, {x, Tensor::OfInts({1, 3})}))[0], x);
}

}  // namespace
}  // namespace strop
