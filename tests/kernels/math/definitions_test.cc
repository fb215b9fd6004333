// What the math operators tell the optimizer about themselves.
#include "absl/strings/str_join.h"

#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/builder.h"
#include "schema/ops/registry.h"
#include "tests/kernels/math/checks.h"

namespace strop {
namespace {

class MathDefinitions : public testing::Test {
 protected:
  Value* Input(DataType type, Shape shape) {
    return Must(graph_.AddInput("x", {type, std::move(shape)}));
  }

  Value* Add(absl::string_view op, std::vector<Value*> inputs, Attributes attrs = {}) {
    return Must(AddNamedNode(graph_, {op, std::move(inputs), std::move(attrs)}))->output();
  }

  std::optional<Activation> AsActivation(absl::string_view op, std::vector<Value*> inputs,
                                         Attributes attrs = {}) {
    const Node& node = *Add(op, std::move(inputs), std::move(attrs))->producer;
    return node.op->as_activation(node);
  }

  // The tracked elements, once the dynamic dimension is 7.
  static std::string Tracked(const Value* value) {
    if (!value->elements) return "none";
    return absl::StrJoin(*value->elements, " ", [](std::string* text, const Dim& element) {
      *text += element.Substitute([](absl::string_view) { return 7; }).ToString();
    });
  }

  Graph graph_;
  Builder builder_{graph_};
  Value* x_ = Input(DataType::kF32, {Dim::Unknown(), 6});
  Value* sizes_ = Add("Shape", {x_});
};

TEST_F(MathDefinitions, ArithmeticOnSizesIsTracked) {
  Value* two = builder_.Ints({2});
  EXPECT_EQ(Tracked(Add("Add", {two, sizes_})), "9 8");
  EXPECT_EQ(Tracked(Add("Sub", {sizes_, two})), "5 4");
  EXPECT_EQ(Tracked(Add("Mul", {sizes_, sizes_})), "49 36");
  EXPECT_EQ(Tracked(Add("Div", {sizes_, two})), "3 3");
  EXPECT_EQ(Tracked(Add("Neg", {sizes_})), "-7 -6");
  EXPECT_EQ(Tracked(Add("Max", {sizes_, builder_.Ints({0})})), "7 6");
  EXPECT_EQ(Tracked(Add("ReduceProd", {sizes_})), "42");
  EXPECT_EQ(Tracked(Add("ReduceSum", {sizes_})), "13");
  EXPECT_EQ(Tracked(Add("Cast", {sizes_}, {{"to", static_cast<int64_t>(DataType::kI32)}})), "7 6");
}

TEST_F(MathDefinitions, WhatCannotBeProvedIsNotTracked) {
  Value* two = builder_.Ints({2});
  EXPECT_EQ(Tracked(Add("Div", {Add("Neg", {sizes_}), two})), "? ?");
  EXPECT_EQ(Tracked(Add("Div", {sizes_, builder_.Ints({0})})), "? ?");
  EXPECT_EQ(Tracked(Add("Min", {sizes_, two})), "? 2");
  EXPECT_EQ(Tracked(Add("Add", {sizes_, builder_.AddConstant(Int64s({2, 1}, {1, 2}))})), "none");
  EXPECT_EQ(Tracked(Add("ReduceSum", {sizes_}, {{"noop_with_empty_axes", 1}})), "none");
  EXPECT_EQ(Tracked(Add("Cast", {sizes_}, {{"to", static_cast<int64_t>(DataType::kU8)}})), "none");
}

TEST_F(MathDefinitions, AxesThatComeLateStillGiveARank) {
  const Value* sum = Add("ReduceSum", {x_, Input(DataType::kI64, {1})}, {{"keepdims", 0}});
  EXPECT_EQ(sum->rank(), 1);
  EXPECT_TRUE(sum->producer->op->IsShapingInput(1));
  EXPECT_TRUE(
      FailsWith(AddNamedNode(graph_, {"ReduceSum", {x_, Input(DataType::kI64, {3})}}), "3 axes"));
}

TEST_F(MathDefinitions, ClipIsAnActivationOnlyWithConstantBounds) {
  const Activation clip =
      AsActivation("Clip", {x_, nullptr, builder_.Scalar(DataType::kF32, 6)}).value();
  EXPECT_EQ(clip.kind, Activation::Kind::kClip);
  EXPECT_EQ(clip.alpha, -kInf);
  EXPECT_EQ(clip.beta, 6);
  EXPECT_FALSE(AsActivation("Clip", {x_, Input(DataType::kF32, {})}));
  // This bound would raise the rank.
  EXPECT_FALSE(AsActivation("Clip", {x_, builder_.AddConstant(Floats({1, 1, 1}, {0}))}));
}

TEST_F(MathDefinitions, OnlyWhatAnActivationComputesCountsAsOne) {
  using enum Activation::Kind;
  EXPECT_EQ(AsActivation("Swish", {x_}).value().kind, kSilu);
  EXPECT_FALSE(AsActivation("Swish", {x_}, {{"alpha", 2.0F}}));
  EXPECT_EQ(AsActivation("Gelu", {x_}, {{"approximate", "tanh"}}).value().kind, kGeluTanh);
  EXPECT_EQ(AsActivation("PRelu", {x_, builder_.Scalar(DataType::kF32, 0.5)}).value().alpha, 0.5);
  EXPECT_FALSE(
      AsActivation("PRelu", {x_, builder_.AddConstant(Tensor::Zeros(DataType::kF32, {6}))}));
  EXPECT_FALSE(AsActivation("Relu", {sizes_}));
}

}  // namespace
}  // namespace strop
