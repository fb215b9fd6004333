// Products and look-ups of block-quantized weights.
#include "schema/ops/quantized/blocks.h"
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;

class BlockWeights : public PassTest {
 protected:
  // 6 rows of 32, in blocks of 16.
  Value* Matrix(Value* scales = nullptr, Value* zero_points = nullptr) {
    Value* weights = Fixed(random().Uniform({6, 16}, 0, 255, DataType::kU8));
    return Op("BlockDequantize",
              {nullptr, weights, nullptr, nullptr,
               scales != nullptr ? scales : Weights({6, 2}, -0.1, 0.1), zero_points},
              AttributesOf(BlockDequantizeParams{{.block_size = 16, .depth = 32}}));
  }
  Value* PerBlock(DataType type, double number) {
    return Fixed(TensorOf(type, {6, 2}, std::vector<double>(12, number)));
  }
};

TEST_F(BlockWeights, StayPackedInAProductThatTakesItsEpilogue) {
  Value* y = Op("MatMul", {Input({2, 3, 32}), Transpose(Matrix(), {1, 0})});
  y = Op("Add", {Op("Add", {y, Weights({6})}), Input({2, 3, 6})});
  EXPECT_EQ(Optimized(Op("Relu", {y})), "BlockMatMul");
}

TEST_F(BlockWeights, StayPackedInAGemmWithAllItsOptions) {
  const Attributes attrs = {{"transA", true}, {"transB", true}, {"alpha", 0.3F}, {"beta", 2.0F}};
  EXPECT_EQ(Optimized(Op("Gemm", {Input({32, 3}), Matrix(), Weights({3, 1})}, attrs)),
            "Transpose BlockMatMul Mul Add");
}

TEST_F(BlockWeights, AreWidenedIfTheirBlocksCrossTheSum) {
  EXPECT_EQ(Optimized(Op("MatMul", {Input({3, 6}), Matrix()})), "BlockDequantize MatMul");
  EXPECT_THAT(Declined("keep-blocks-packed"), HasSubstr("the axis that is summed"));
}

TEST_F(BlockWeights, AreGatheredByRowsOnly) {
  Value* ids = InputWith(Int64s({2}, {5, -2}));
  Output(Op("Gather", {Matrix(), ids}));
  EXPECT_EQ(Optimized(Op("Gather", {Matrix(), ids}, {{"axis", 1}})),
            "BlockDequantize BlockDequantize Gather");
}

TEST_F(BlockWeights, LoseOnlyTheBitsAndZeroPointsThatSayNothing) {
  Output(Matrix(PerBlock(DataType::kF32, 0.375), PerBlock(DataType::kU8, 8)));
  Optimized(Matrix(PerBlock(DataType::kF32, 0.1), PerBlock(DataType::kU8, 7)));
  const Node& shrunk = graph().nodes().front();
  EXPECT_EQ(shrunk.input(kBlockScalesInput)->type.element, DataType::kBF16);
  EXPECT_EQ(shrunk.input(kBlockZeroPointsInput), nullptr);
  const Node& kept = graph().nodes().back();
  EXPECT_EQ(kept.input(kBlockScalesInput)->type.element, DataType::kF32);
  EXPECT_NE(kept.input(kBlockZeroPointsInput), nullptr);
}

}  // namespace
}  // namespace strop
