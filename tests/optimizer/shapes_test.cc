// Arithmetic on dynamic dimensions, merging of data movement, and control flow.
#include "schema/ops/control_flow.h"
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;

class Shapes : public PassTest {
 protected:
  Value* Cast(Value* x, DataType type) { return Op("Cast", {x}, {{"to", static_cast<int>(type)}}); }
  Value* SizeAlong(Value* x, int64_t axis) {
    return Op("Gather", {Op("Shape", {x}), Ints({axis})});
  }
  Value* Join(std::vector<Value*> parts) { return Op("Concat", std::move(parts), {{"axis", 0}}); }
  Value* Slice(Value* x, int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
    return Op("Slice", {x, Ints({start}), Ints({end}), Ints({axis}), Ints({step})});
  }
};

TEST_F(Shapes, TheProductOfAShapeIsTheSize) {
  Value* shape = Op("Shape", {Op("Relu", {DynamicInput({-2, 3, -4})})});
  EXPECT_EQ(Optimized(Op("ReduceProd", {shape}, {{"keepdims", 0}})), "Size");
}

TEST_F(Shapes, TheProductOfPartOfAShapeIsNot) {
  Value* shape = Op("Shape", {DynamicInput({-2, 3, -4})}, {{"start", 1}});
  EXPECT_EQ(Optimized(Op("ReduceProd", {shape}, {{"keepdims", 0}})), "Shape ReduceProd");
}

TEST_F(Shapes, RatiosThatCancelAreConstants) {
  Value* x = DynamicInput({-2, 6, -5});
  Value* whole = Op("Size", {x});
  Output(Op("Div", {whole, Op("Size", {Slice(x, 1, 0, 2)})}));
  Value* part = Op("Size", {Slice(x, 1, 0, 4)});
  EXPECT_EQ(Optimized(Op("Div", {Cast(whole, DataType::kF32), Cast(part, DataType::kF32)})), "");
}

TEST_F(Shapes, ARatioThatDoesNotCancelStays) {
  Value* x = DynamicInput({-3, -3});
  Value* ratio =
      Op("Div", {Cast(SizeAlong(x, 0), DataType::kF32), Cast(SizeAlong(x, 1), DataType::kF32)});
  EXPECT_THAT(Optimized(ratio), HasSubstr("Div"));
  EXPECT_THAT(Declined("simplify-shapes"), HasSubstr("do not cancel"));
}

TEST_F(Shapes, AskingForASizeDoesNotStopAFusion) {
  Value* matmul = Op("MatMul", {DynamicInput({-2, 4}), Weights({4, 5})});
  Output(Op("Relu", {matmul}));
  EXPECT_EQ(Optimized(Op("Shape", {matmul})), "MatMul Shape Concat");
}

TEST_F(Shapes, AnExpandToTheSameShapeVanishesWithItsArithmetic) {
  Value* x = DynamicInput({-2, -3});
  Value* asked = Join({SizeAlong(x, 0), Ints({-1})});
  Value* sizes = Op("Where", {Op("Equal", {asked, Ints({-1, -1})}), Ints({1, 1}), asked});
  EXPECT_EQ(Optimized(Op("Expand", {x, sizes})), "");
}

TEST_F(Shapes, ComparisonsThatDependOnASizeStay) {
  Value* size = SizeAlong(DynamicInput({-2}), 0);
  Output(Op("GreaterOrEqual", {size, Ints({0})}));
  Output(Op("Less", {size, Ints({0})}));
  Output(Op("Equal", {size, Ints({0})}));
  EXPECT_EQ(Optimized(Op("Greater", {size, Ints({0})})), "Shape Equal Greater");
}

TEST_F(Shapes, ASizeStaysTheSameHoweverOftenItIsBroadcast) {
  Value* other = DynamicInput({-1, 4});
  Value* once = Op("Add", {DynamicInput({-3, 4}), other});
  Value* matmul = Op("MatMul", {Op("Mul", {other, once}), Weights({4, 4})});
  EXPECT_EQ(Optimized(Op("Add", {matmul, once})), "Add Mul MatMul");
}

TEST_F(Shapes, ReshapesThatUndoEachOtherVanishWithTwoDynamicDims) {
  Value* x = DynamicInput({-2, -3, 4});
  EXPECT_EQ(Optimized(Op("Reshape", {Op("Reshape", {x, Ints({-1, 4})}), Op("Shape", {x})})), "");
}

TEST_F(Shapes, AFlattenedGemmTakesItsActivationAndResidual) {
  Value* x = DynamicInput({-2, -3, 4});
  Value* rows = Op("Gemm", {Op("Reshape", {x, Ints({-1, 4})}), Weights({4, 4}), Weights({4})},
                   {{"transB", 1}});
  EXPECT_EQ(Optimized(Op("Relu", {Op("Add", {Op("Reshape", {rows, Op("Shape", {x})}), x})})),
            "MatMul");
}

TEST_F(Shapes, AGemmWhoseColumnsAreRegroupedStaysFlat) {
  Value* rows = Op("Gemm", {Input({6, 4}), Weights({4, 4})});
  EXPECT_EQ(Optimized(Op("Add", {Op("Reshape", {rows, Ints({4, 3, 2})}), Input({4, 3, 2})})),
            "Gemm Reshape Add");
}

TEST_F(Shapes, AOneDimensionalConvolutionTakesItsBiasAndActivationAcrossASqueeze) {
  Value* y = Transpose(Conv(DynamicInput({-2, 3, 1, -6}), 5, /*bias=*/false), {0, 2, 3, 1});
  y = Op("Add", {Op("Squeeze", {y, Ints({1})}), Weights({5})});
  EXPECT_EQ(Optimized(Op("Clip", {y, Scalar(0), Scalar(0.5)})), "Conv Transpose Squeeze");
}

TEST_F(Shapes, AReshapeStaysBeforeAConstantAlongAnAxisThatItMakes) {
  Value* y = Op("Reshape", {Conv(Input({1, 2, 4, 6}), 4), Ints({1, 4, 6, 4})});
  EXPECT_EQ(Optimized(Op("Add", {y, Weights({4})})), "Conv Reshape Add");
  EXPECT_THAT(Declined("sink-reshapes"), HasSubstr("no single axis"));
}

TEST_F(Shapes, ConcatsMergeAlongOneAxis) {
  Value* inner = Op("Concat", {DynamicInput({-2, 3}), Input({1, 3})}, {{"axis", -2}});
  EXPECT_EQ(Optimized(Join({Input({1, 3}), Join({inner, Input({2, 3})})})), "Concat");
}

TEST_F(Shapes, ConcatsAlongAnotherAxisOrWithAnotherReaderStay) {
  Value* across = Op("Concat", {Input({2, 1}), Input({2, 2})}, {{"axis", 1}});
  Value* shown = Join({Input({1, 3}), Input({2, 3})});
  Output(shown);
  EXPECT_EQ(Optimized(Join({across, shown})), "Concat Concat Concat");
  EXPECT_THAT(Declined("merge-movement"), HasSubstr("needed elsewhere"));
}

TEST_F(Shapes, ASliceToABillionVanishesOnlyIfNoTensorCouldBeLonger) {
  Output(Slice(DynamicInput({-2, 2000}), 0, 0, 1'000'000'000));
  EXPECT_EQ(Optimized(Slice(DynamicInput({-2, 3}), 0, 0, 1'000'000'000)), "Slice");
}

TEST_F(Shapes, CastsMergeAcrossAWiderType) {
  Output(Cast(Cast(Input({5}), DataType::kF64), DataType::kF32));
  EXPECT_EQ(Optimized(Cast(Cast(Input({5}, DataType::kI8), DataType::kI64), DataType::kF32)),
            "Cast");
}

TEST_F(Shapes, CastsThatLoseSomethingStay) {
  Output(Cast(Cast(Input({5}), DataType::kF16), DataType::kF32));
  Output(Cast(Cast(InputWith(TensorOf(DataType::kI32, {1}, {(1 << 24) + 1})), DataType::kF32),
              DataType::kI32));
  Value* negative = InputWith(TensorOf(DataType::kI8, {1}, {-1}));
  EXPECT_EQ(Optimized(Cast(Cast(negative, DataType::kU32), DataType::kI64)),
            "Cast Cast Cast Cast Cast Cast");
  EXPECT_THAT(Declined("merge-movement"), HasSubstr("float16 does not hold every float32"));
}

TEST_F(Shapes, SlicesMerge) {
  Value* y = Slice(Slice(DynamicInput({-20, 9}), 0, 1, 18, 2), 0, 2, 1000, 3);
  EXPECT_EQ(Optimized(Slice(Slice(y, 1, -7, -1), 1, 1, -2)), "Slice");
}

TEST_F(Shapes, SlicesFromADynamicEndStay) {
  EXPECT_EQ(Optimized(Slice(Slice(DynamicInput({-9}), 0, 0, -2), 0, 1, 8)), "Slice Slice");
  EXPECT_THAT(Declined("merge-movement"), HasSubstr("an end that is not known"));
}

TEST_F(Shapes, PadsMergeOnlyIfTheyFillAlike) {
  Value* y = Op("Pad", {Op("Pad", {Input({2, 3}), Ints({1, 0, 0, 2})}), Ints({0, 1, 1, 1})});
  EXPECT_EQ(Optimized(Op("Pad", {y, Ints({1, 1, 1, 1}), Scalar(2)})), "Pad Pad");
  EXPECT_THAT(Declined("merge-movement"), HasSubstr("the same constant"));
}

TEST_F(Shapes, APadAfterACropStays) {
  EXPECT_EQ(Optimized(Op("Pad", {Op("Pad", {Input({4}), Ints({-1, 0})}), Ints({1, 0})})),
            "Pad Pad");
  EXPECT_THAT(Declined("merge-movement"), HasSubstr("crops"));
}

// Relu(x * w) if true, else x + x.
Attributes DenseOrDoubled() {
  TestGraph dense;
  Value* x = dense.DynamicInput({-1, 3});
  dense.Output(dense.Op("Relu", {dense.Op("MatMul", {x, dense.Op("Neg", {dense.Input({3, 3})})})}));
  TestGraph doubled;
  x = doubled.DynamicInput({-1, 3});
  doubled.Input({3, 3});
  doubled.Output(doubled.Op("Add", {x, x}));
  return {{"then_branch", std::make_shared<const Graph>(std::move(dense.graph()))},
          {"else_branch", std::make_shared<const Graph>(std::move(doubled.graph()))}};
}

TEST_F(Shapes, AnIfOnAKnownSizeIsInlined) {
  Value* x = DynamicInput({-2, 3});
  const auto choose = [&](int64_t columns) {
    return Op("If", {Op("Equal", {SizeAlong(x, 1), Ints({columns})}), x, Weights({3, 3})},
              DenseOrDoubled());
  };
  Output(choose(3));
  EXPECT_EQ(Optimized(choose(4)), "MatMul Add");
}

TEST_F(Shapes, AnIfOnADynamicDimStaysAndItsBranchesAreOptimized) {
  Value* x = DynamicInput({-2, 3});
  Value* condition = Op("Equal", {SizeAlong(x, 0), Ints({2})});
  EXPECT_THAT(Optimized(Op("If", {condition, x, Weights({3, 3})}, DenseOrDoubled())),
              testing::EndsWith("Equal If"));
  EXPECT_EQ(OpsOf(*graph().nodes().back().As(op::kIf)->then_branch), "MatMul");
}

}  // namespace
}  // namespace strop
