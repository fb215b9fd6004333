// One optimized model, run at many sizes.
#include <malloc.h>

#include <cstdlib>

#include "optimizer/passes/optimizer.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

constexpr int64_t kWidth = 16;

// A convolution, then self-attention with a norm, on [batch, kWidth, length]. The batch and the
// length are dynamic.
class DynamicShapes : public testing::Test, public TestGraph {
 protected:
  DynamicShapes() {
    Value* x = Transpose(Op("Relu", {Conv(DynamicInput({-1, kWidth, -1}), kWidth)}), {0, 2, 1});
    Value* q = Op("Add", {Op("MatMul", {x, Weights({kWidth, kWidth})}), Weights({kWidth})});
    Value* p = Op("Softmax", {Op("MatMul", {q, Transpose(x, {0, 2, 1})})});
    Value* y = Op("Add", {Op("MatMul", {p, x}), x});
    Output(Op("LayerNormalization", {y, Weights({kWidth})}, {{"epsilon", 0.1F}}));
    optimized_ = Must(CopyGraph(graph()));
    Must(Optimize(optimized_));
  }

  Graph optimized_;
};

TEST_F(DynamicShapes, OneSessionServesEverySizeAndEmptyOnes) {
  for (const std::optional<Backend>& backend :
       {std::optional<Backend>(), {Backend::kEigen}, {Backend::kOneDnn}, {Backend::kSimd}}) {
    Executor executor(Compile(optimized_, {backend}), 1);
    for (const auto& [batch, length] : {std::pair{1, 1}, {3, 17}, {0, 5}, {2, 4}, {1, 1}}) {
      const std::vector<Tensor> inputs = {random().Uniform({batch, kWidth, length})};
      EXPECT_TRUE(AllNear(Must(Execute(executor, inputs)), Must(Interpret(graph(), inputs))));
    }
  }
}

// oneDNN keeps 1024 primitives for the whole process, and reads this before it makes the first.
[[maybe_unused]] const int kSmallPrimitiveCache =
    setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32", 1);

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_F(DynamicShapes, MemoryStaysFlatOverThousandsOfShapes) {
  constexpr int64_t kBatches = 40;
  // These 120 shapes fill every cache, with the same entries each time.
  constexpr int64_t kUsualLengths = 3;
  constexpr int64_t kNewLengths = 50;
  constexpr int64_t kLongest = kUsualLengths + kNewLengths;
  const auto model = Compile(optimized_);
  Executor executor(model, 1);
  const Tensor data = random().Uniform({kBatches, kWidth, kLongest});
  const auto run_lengths = [&](int64_t first, int64_t last) {
    for (int64_t length = first; length <= last; ++length) {
      for (int64_t batch = 1; batch <= kBatches; ++batch) {
        ASSERT_TRUE(Succeeds(executor.SetInputDims(0, {batch, kWidth, length})));
        ASSERT_TRUE(
            Succeeds(executor.BindInput(0, data.data(), sizeof(float) * batch * kWidth * length)));
        ASSERT_TRUE(Succeeds(executor.Run()));
      }
    }
  };
  // The arena keeps the largest size that it has had.
  run_lengths(kLongest, kLongest);
  run_lengths(1, kUsualLengths);
  const size_t heap = HeapBytes();
  const size_t packed = model->packed_weight_bytes();
  run_lengths(kUsualLengths + 1, kLongest);
  run_lengths(1, kUsualLengths);
  // Freed blocks in the thread's cache count as used, and can reach 240 KB.
  EXPECT_LT(HeapBytes(), heap + 256 * 1024);
  EXPECT_EQ(model->packed_weight_bytes(), packed);
}

}  // namespace
}  // namespace strop
