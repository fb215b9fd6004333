// The shape rules, where sizes or contents are not known yet.
#include <algorithm>

#include "gmock/gmock.h"

#include "schema/ops/builder.h"
#include "schema/ops/ops.h"
#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

using testing::ElementsAre;

std::vector<size_t> ShapingInputsOf(const Value* result) {
  const Node& node = *result->producer;
  std::vector<size_t> shaping;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.op->IsShapingInput(i)) shaping.push_back(i);
  }
  return shaping;
}

class SymbolicMovement : public testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(Succeeds(b_.status())); }

  Value* Input(DataType type, Shape shape) {
    return Must(graph_.AddInput("x", {type, std::move(shape)}));
  }
  Value* SizeOfAxis(int64_t axis) {
    return b_.Add(op::kGather, {b_.Add(op::kShape, {x_}), b_.Ints({axis})});
  }
  Value* Join(std::vector<Value*> lists) {
    return b_.Add(op::kConcat, std::move(lists), {.axis = 0});
  }
  Value* SliceRows(Value* start, Value* end, int64_t step = 1) {
    return b_.Add(op::kSlice, {x_, start, end, b_.Ints({1}), b_.Ints({step})});
  }
  // The graph gives each size that a rule leaves unknown a symbol of its own.
  bool IsNewSymbol(const Dim& size) const {
    const Dim without_new = size.Substitute([&](absl::string_view name) {
      const Dim symbol = Dim::Symbol(name);
      return symbol == n_ || symbol == h_ ? symbol : Dim::Unknown();
    });
    return without_new.is_unknown();
  }
  testing::AssertionResult Has(const Value* value, const Shape& shape) const {
    const auto matches = [&](const Dim& actual, const Dim& expected) {
      return expected.is_unknown() ? IsNewSymbol(actual) : actual == expected;
    };
    if (value->type.shape && std::ranges::equal(*value->type.shape, shape, matches)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << ToString(value->type) << ", not " << ToString(shape);
  }

  Graph graph_;
  Builder b_{graph_};
  Value* x_ = Input(DataType::kF32, {Dim::Symbol("n"), Dim::Symbol("h"), 12});
  Dim n_ = (*x_->type.shape)[0];
  Dim h_ = (*x_->type.shape)[1];
  Dim unknown_ = Dim::Unknown();
};

TEST_F(SymbolicMovement, FollowsAShapeIntoReshape) {
  Value* batch = b_.Add(op::kGather, {b_.Add(op::kShape, {x_}), b_.Scalar(DataType::kI64, 0)});
  Value* shape = Join({b_.Add(op::kUnsqueeze, {batch, b_.Ints({0})}), b_.Ints({-1, 4})});
  Value* y = b_.Add(op::kReshape, {x_, shape});
  EXPECT_TRUE(Has(y, {n_, h_ * 3, 4}));
  EXPECT_THAT(ShapingInputsOf(y), ElementsAre(1));
}

TEST_F(SymbolicMovement, TracksElementsThroughEveryCut) {
  Value* shape = b_.Add(op::kIdentity, {b_.Add(op::kShape, {x_})});
  Value* reversed =
      b_.Add(op::kSlice, {shape, b_.Ints({-1}), b_.Ints({kSmallestInt}), nullptr, b_.Ints({-1})});
  Value* tail = b_.AddWithOutputs(2, op::kSplit, {reversed, b_.Ints({1, 2})})[1];
  Value* column = b_.Add(op::kReshape, {tail, b_.Ints({2, 1})});
  Value* square = b_.Add(op::kExpand, {column, b_.Ints({1, 2, 2})});
  Value* joined = b_.Add(op::kConcat, {b_.Add(op::kSqueeze, {square}), column}, {.axis = 1});
  EXPECT_EQ(joined->elements, (Shape{h_, h_, h_, n_, n_, n_}));
  EXPECT_EQ(b_.Add(op::kGather, {joined, b_.Ints({-1})}, {.axis = 1})->elements, (Shape{h_, n_}));
  EXPECT_EQ(b_.Add(op::kSize, {x_})->elements, Shape{n_ * h_ * 12});
}

TEST_F(SymbolicMovement, SlicesOnlyWhatIsProvable) {
  EXPECT_TRUE(
      Has(SliceRows(b_.Ints({0}), b_.Ints({kLargestInt}), 2), {n_, CeilDivide(h_, Dim(2)), 12}));
  EXPECT_TRUE(Has(SliceRows(b_.Ints({0}), SizeOfAxis(1)), {n_, h_, 12}));
  // The axis could be empty, or shorter than the slice.
  EXPECT_TRUE(Has(SliceRows(b_.Ints({1}), b_.Ints({kLargestInt})), {n_, unknown_, 12}));
  EXPECT_TRUE(Has(SliceRows(b_.Ints({0}), b_.Ints({4})), {n_, unknown_, 12}));
  EXPECT_TRUE(Has(SliceRows(b_.Ints({0}), SizeOfAxis(0)), {n_, unknown_, 12}));
}

TEST_F(SymbolicMovement, ComputesSizes) {
  EXPECT_TRUE(Has(Join({x_, x_}), {n_ * 2, h_, 12}));
  EXPECT_TRUE(Has(b_.Add(op::kFlatten, {x_}), {n_, h_ * 12}));
  EXPECT_TRUE(
      Has(b_.Add(op::kPad, {x_, b_.Ints({1, 2}), nullptr, b_.Ints({1})}), {n_, h_ + 3, 12}));
  EXPECT_TRUE(
      Has(b_.Add(op::kTile, {x_, Join({b_.Ints({1, 2}), SizeOfAxis(0)})}), {n_, h_ * 2, n_ * 12}));
  EXPECT_TRUE(Has(b_.Add(op::kConstantOfShape, {b_.Add(op::kShape, {x_})}), {n_, h_, 12}));
  EXPECT_TRUE(Has(b_.Add(op::kRange, {b_.Ints({0}), SizeOfAxis(1), b_.Ints({1})}), {h_}));
  EXPECT_EQ(b_.Add(op::kSqueeze, {x_})->rank(), -1);
}

TEST_F(SymbolicMovement, ResizesByWholeScalesAndHalves) {
  const auto resize = [&](const std::vector<float>& scales) {
    return b_.Add(op::kResize, {x_, nullptr, b_.AddConstant(FloatList(scales))});
  };
  EXPECT_TRUE(Has(resize({1, 3, 0.7F}), {n_, h_ * 3, 8}));
  EXPECT_TRUE(Has(resize({0.5, 0.7F, 1}), {FloorDivide(n_, Dim(2)), unknown_, 12}));
}

TEST_F(SymbolicMovement, WaitsOnlyForContentsThatDecideTheShape) {
  Value* list = Input(DataType::kI64, {2});
  Value* reshaped = b_.Add(op::kReshape, {x_, Join({b_.Ints({5}), list})});
  EXPECT_TRUE(Has(reshaped, {5, unknown_, unknown_}));
  EXPECT_THAT(ShapingInputsOf(reshaped), ElementsAre(1));

  Value* padded = b_.Add(op::kPad, {x_, list, Input(DataType::kF32, {}), b_.Ints({2})});
  EXPECT_TRUE(Has(padded, {n_, h_, unknown_}));
  EXPECT_THAT(ShapingInputsOf(padded), ElementsAre(1, 3));

  Value* gathered = b_.Add(op::kGather, {x_, list});
  EXPECT_TRUE(Has(gathered, {2, h_, 12}));
  EXPECT_THAT(ShapingInputsOf(gathered), ElementsAre());

  Value* cropped =
      b_.Add(op::kResize, {x_, Input(DataType::kF32, {2}), nullptr, b_.Ints({5})},
             {.coordinate_transformation_mode = ResizeParams::Coordinates::kTfCropAndResize,
              .axes = Dims{1}});
  EXPECT_TRUE(Has(cropped, {n_, 5, 12}));
  EXPECT_THAT(ShapingInputsOf(cropped), ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace strop
