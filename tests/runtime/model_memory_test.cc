// What a model holds after many input sizes, as the model's memory budget counts it.
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

constexpr uint64_t kMib = 1 << 20;

class ModelMemory : public testing::Test, public TestGraph {
 protected:
  std::shared_ptr<const CompiledModel> CompileWithin(uint64_t limit) {
    budget_ = std::make_shared<MemoryBudget>(limit);
    ModelDefinition definition{.allowance = {.memory = budget_, .frees_weights = true}};
    definition.signatures.push_back({"main", Must(CopyGraph(graph()))});
    return std::make_shared<CompiledModel>(std::move(definition));
  }

  // y = x + 1, where the ones are a table of x's shape, as a mask would be.
  void BuildTable() {
    Value* x = DynamicInput({-1, 1024});
    Output(Op("Add", {x, Op("Expand", {Scalar(1), Op("Shape", {x})})}));
  }

  // 4 MiB for every 1024 rows.
  static void RunRows(Executor& executor, int64_t rows) {
    const Tensor y = Must(Execute(executor, {Tensor::Zeros(DataType::kF32, {rows, 1024})})).front();
    ASSERT_EQ(y.data<float>()[y.count() - 1], 1);
  }

  uint64_t held() const { return budget_->held(); }

 private:
  std::shared_ptr<MemoryBudget> budget_;
};

TEST_F(ModelMemory, ManySizesHoldNoMoreThanTheLargestAndCanBeReleased) {
  BuildTable();
  Executor executor(CompileWithin(0), 1);
  for (int64_t rows = 2048; rows > 2048 - 20; --rows) RunRows(executor, rows);
  // The arena alone.
  EXPECT_LT(held(), 9 * kMib);
  EXPECT_GE(held(), 8 * kMib);
  executor.ReleaseMemory();
  EXPECT_EQ(held(), 0U);
  RunRows(executor, 5);
}

TEST_F(ModelMemory, MakesRoomForACallThatNeedsMostOfTheLimit) {
  BuildTable();
  const auto model = CompileWithin(18 * kMib);
  Executor idle(model, 1);
  for (int64_t rows = 300; rows > 292; --rows) RunRows(idle, rows);
  Executor executor(model, 1);
  for (const int64_t rows : {1000, 4096, 4095, 3, 4090}) RunRows(executor, rows);
  EXPECT_THROW(RunRows(executor, 4500), PastMemoryLimit);
  EXPECT_TRUE(FailsWith(Execute(executor, {Tensor::Zeros(DataType::kF32, {5000, 1024})}),
                        "(Expand): its output of shape 5000x1024"));
  RunRows(executor, 4096);
}

TEST_F(ModelMemory, ABranchThatIsNotTakenHoldsNothing) {
  const auto filling = [](int64_t count) {
    TestGraph branch;
    branch.Output(branch.Op("Expand", {branch.Scalar(1), branch.Ints({count})}));
    return std::make_shared<const Graph>(std::move(branch.graph()));
  };
  Output(Op("If", {InputWith(Tensor::Scalar(DataType::kBool, 0))},
            {{"then_branch", filling(8'000'000)}, {"else_branch", filling(1)}}));
  Executor executor(CompileWithin(4 * kMib), 1);
  EXPECT_EQ(Must(Execute(executor, samples())).at(0), Floats({1}, {1}));
}

TEST_F(ModelMemory, WeightsThatPlansWidenAreWidenedAndPackedOnce) {
  Value* bytes = Fixed(random().Uniform({512, 512}, -100, 100, DataType::kI8));
  Value* weights = Op("Transpose", {Op("DequantizeLinear", {bytes, Scalar(0.001)})});
  Output(Op("MatMul", {DynamicInput({-1, 512}), weights}));
  const auto model = CompileWithin(0);
  Executor executor(model, 1);
  for (int64_t rows = 1; rows < 40; ++rows) {
    const Tensor x = random().Uniform({rows, 512});
    const std::vector<Tensor> y = Must(Execute(executor, {x}));
    if (rows % 13 == 0) {
      EXPECT_TRUE(AllNear(y, Must(Execute(*std::make_unique<Executor>(Compile(graph())), {x}))));
    }
  }
  // Each packing of the weights takes 1 MiB, and one row may need another packing than many rows.
  EXPECT_LT(held(), 4 * kMib);
  executor.ReleaseMemory();
  EXPECT_EQ(held(), 0U);
}

}  // namespace
}  // namespace strop
