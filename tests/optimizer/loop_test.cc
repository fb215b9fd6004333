// What an If or a Loop passes to its subgraphs.
#include "schema/ops/control_flow.h"
#include "tests/optimizer/pass_test.h"
#include "tests/support/execute.h"

namespace strop {
namespace {

std::shared_ptr<const Graph> SubgraphOf(TestGraph& built, const std::vector<Value*>& outputs) {
  for (Value* output : outputs) built.Output(output);
  return std::make_shared<const Graph>(std::move(built.graph()));
}

class LoopBody : public TestGraph {
 public:
  LoopBody() {
    Input({}, DataType::kI64);
    condition_ = Input({}, DataType::kBool);
  }

  // The Loop's attributes.
  Attributes Returning(int64_t carried, std::vector<Value*> outputs) {
    outputs.insert(outputs.begin(), condition_);
    return {{"body", SubgraphOf(*this, outputs)}, {"carried", carried}};
  }

 private:
  Value* condition_;
};

// The parameter is the number of iterations.
class Loops : public PassTest, public testing::WithParamInterface<int> {
 protected:
  std::vector<Value*> Loop(int output_count, std::vector<Value*> inputs, Attributes attrs) {
    inputs.insert(inputs.begin(), {InputWith(Tensor::Scalar(DataType::kI64, GetParam())), nullptr});
    return OpWithOutputs(output_count, "Loop", std::move(inputs), std::move(attrs));
  }

  // As PassTest's, whose interpreter runs no Loop.
  std::string Optimized(Value* value) {
    Output(value);
    const std::vector<Tensor> before = Results();
    Must(Optimize(graph(), {.disabled_passes = {"fuse-elementwise"}}));
    EXPECT_TRUE(AllNear(Results(), before));
    return OpsOf(graph());
  }

  std::vector<Tensor> Results() {
    Executor executor(Compile(graph()), 1);
    return Must(Execute(executor, samples()));
  }

  const Node& last() { return graph().nodes().back(); }
  const LoopParams& loop() { return *last().As(op::kLoop); }
};

INSTANTIATE_TEST_SUITE_P(Trips, Loops, testing::Values(0, 1, 3));

TEST_P(Loops, UnchangedWeightsBecomeConstantsOfTheBody) {
  LoopBody body;
  Value* w = body.Input({3, 3});
  Value* h = body.Input({2, 3});
  Value* bias = body.Input({3});
  Value* next = body.Op("Add", {body.Op("MatMul", {h, body.Op("Neg", {w})}), bias});
  const auto results = Loop(4, {Weights({3, 3}), Input({2, 3}), Weights({3})},
                            body.Returning(3, {body.Op("Identity", {w}), next, bias, next}));
  Output(results[0]);
  Output(results[1]);
  EXPECT_EQ(Optimized(results[3]), "Loop");
  EXPECT_EQ(loop().carried, 1);
  EXPECT_EQ(last().inputs.size(), 3);
  EXPECT_EQ(loop().body->nodes().size(), 1);
  EXPECT_TRUE(graph().outputs()[0].value->constant);
}

TEST_P(Loops, ValuesThatChangePlacesStayCarried) {
  LoopBody body;
  Value* a = body.Input({3});
  Value* b = body.Input({3});
  Optimized(Loop(2, {Input({3}), Weights({3})}, body.Returning(2, {b, a}))[0]);
  EXPECT_EQ(loop().carried, 2);
}

TEST_P(Loops, AValueThatIsOverwrittenByACaptureStaysCarried) {
  LoopBody body;
  body.Input({3});
  Value* capture = body.Input({3});
  EXPECT_EQ(Optimized(Loop(1, {Input({3}), Input({3})}, body.Returning(1, {capture}))[0]), "Loop");
}

TEST_P(Loops, WhatNothingNeedsIsDropped) {
  LoopBody body;
  Value* idle = body.Input({3});
  Value* x = body.Input({3});
  Value* step = body.Input({3});
  Value* sum = body.Op("Add", {idle, step});
  Optimized(Loop(4, {Input({3}), Input({3}), Input({3})},
                 body.Returning(2, {sum, body.Op("Sin", {x}), sum, x}))[3]);
  EXPECT_EQ(last().inputs.size(), 3);
  EXPECT_EQ(last().outputs.size(), 2);
  EXPECT_EQ(OpsOf(*loop().body), "Sin");
}

TEST_P(Loops, ALoopThatChangesNothingNeededIsRemoved) {
  LoopBody body;
  Value* x = body.Input({3});
  Value* other = body.Op("Sin", {body.Input({3})});
  EXPECT_EQ(Optimized(Loop(2, {Input({3}), Input({3})}, body.Returning(2, {x, other}))[0]), "");
}

TEST_P(Loops, WeightsReachAnInnerLoop) {
  LoopBody inner;
  Value* x = inner.Input({3});
  Value* w = inner.Input({3});
  const Attributes scales = inner.Returning(2, {inner.Op("Mul", {x, inner.Op("Exp", {w})}), w});
  LoopBody outer;
  x = outer.Input({3});
  w = outer.Input({3});
  Value* twice = outer.Fixed(Tensor::Scalar(DataType::kI64, 2));
  const auto results = outer.OpWithOutputs(2, "Loop", {twice, nullptr, x, w}, scales);
  Optimized(Loop(2, {Input({3}), Weights({3})}, outer.Returning(2, results))[0]);
  EXPECT_EQ(OpsOf(*loop().body->nodes().back().As(op::kLoop)->body), "Mul");
}

TEST_P(Loops, OnlySizesThatAnIterationKeepsMoveInside) {
  LoopBody body;
  Value* same = body.DynamicInput({-3});
  Value* grows = body.DynamicInput({-3});
  Value* follows = body.DynamicInput({-3});
  const auto results = Loop(
      3, {Input({3}), Input({3}), Input({3})},
      body.Returning(
          3, {body.Op("Sin", {same}), body.Op("Concat", {follows, same}, {{"axis", 0}}), grows}));
  Output(results[0]);
  Optimized(results[2]);
  EXPECT_EQ(loop().body->inputs()[2].value->dims(), Dims{3});
  EXPECT_EQ(loop().body->inputs()[3].value->dims(), std::nullopt);
  EXPECT_EQ(loop().body->inputs()[4].value->dims(), std::nullopt);
}

using Branches = PassTest;

TEST_F(Branches, KeepTheCapturesThatEitherNeeds) {
  const auto returning = [](int capture) {
    TestGraph branch;
    const std::vector<Value*> inputs = {branch.Input({3}), branch.Input({3}), branch.Input({3})};
    return SubgraphOf(branch, {inputs[capture]});
  };
  Value* condition = Input({}, DataType::kBool);
  EXPECT_EQ(Optimized(Op("If", {condition, Input({3}), Op("Sin", {Input({3})}), Input({3})},
                         {{"then_branch", returning(2)}, {"else_branch", returning(0)}})),
            "If");
}

}  // namespace
}  // namespace strop
