// The precision f16: which nodes it converts, and which it spares.
#include "gmock/gmock.h"

#include "optimizer/lowering/precision.h"
#include "optimizer/lowering/strictness.h"
#include "runtime/compiled_model.h"
#include "schema/graph/op_def.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class HalfNodes : public testing::Test, public TestGraph {
 protected:
  Value* Image() { return Input({1, 8, 6, 6}); }
  Value* Layer(Value* x) { return Conv(x, 8); }
  Value* Pointwise(Value* x, double largest_weight) {
    return Op("Conv", {x, Weights({8, 8, 1, 1}, -largest_weight, largest_weight)});
  }

  ModelDefinition Definition() {
    ModelDefinition definition;
    definition.signatures.push_back({"main", Must(CopyGraph(graph()))});
    return definition;
  }

  // The operators in order. Those with an f16 result have a star.
  std::string Converted() {
    const auto model = std::make_shared<const ModelDefinition>(Definition());
    MarkSensitiveGemms(*model);
    const std::shared_ptr<const Graph> rewritten =
        InPrecision({model, &model->signatures[0].graph}, Precision::kF16, std::nullopt);
    std::string text;
    for (const Node& node : rewritten->nodes()) {
      absl::StrAppend(&text, text.empty() ? "" : " ", node.op->name(),
                      node.output()->type.element == DataType::kF16 ? "*" : "");
    }
    return text;
  }
};

TEST(PrecisionOn, GivesF16OnlyToAClassThatHasIt) {
  const auto on = [](const char* cpu_class, Precision wanted, std::optional<Backend> backend = {}) {
    return PrecisionOn(Must(TargetOfClass(cpu_class)), wanted, backend);
  };
  for (const char* cpu_class : {"aarch64-fp16", "aarch64-dot", "aarch64-bf16"}) {
    EXPECT_EQ(on(cpu_class, Precision::kF16), Precision::kF16);
    EXPECT_EQ(on(cpu_class, Precision::kF16, Backend::kEigen), Precision::kF32);
    EXPECT_EQ(on(cpu_class, Precision::kAuto), Precision::kAuto);
  }
  for (const char* cpu_class : {"aarch64", "armhf", "x86-64-avx2"}) {
    EXPECT_EQ(on(cpu_class, Precision::kF16), Precision::kF32);
    EXPECT_EQ(on(cpu_class, Precision::kBF16), Precision::kBF16);
  }
}

TEST_F(HalfNodes, AFusedGateDoesNotBreakTheRun) {
  Value* x = Layer(Image());
  Value* gate = Op("SqueezeExcite",
                   {x, Weights({2, 8}), Weights({2}), Weights({8, 2}),
                    Fixed(Tensor::Zeros(DataType::kF32, {8}))},
                   {{"inner", "Relu"}, {"outer", "Sigmoid"}});
  Output(Layer(Op("Mul", {x, gate})));
  EXPECT_EQ(Converted(), "Cast* Conv* SqueezeExcite* Mul* Conv* Cast");
}

TEST_F(HalfNodes, AClassifierHasOneRunOfThem) {
  Value* x = Op("HardSwish", {Layer(Op("Mul", {Image(), Scalar(1.0 / 255)}))});
  Value* gate = Op("Sigmoid", {Layer(Op("ReduceMean", {x, Ints({2, 3})}))});
  x = Op("MaxPool", {Op("Add", {Op("Mul", {x, gate}), x})}, {{"kernel_shape", Dims{3, 3}}});
  x = Op("Resize", {x, nullptr, Fixed(Floats({4}, {1, 1, 2, 2}))}, {{"mode", "linear"}});
  Output(Op("Softmax", {Op("MatMul", {Op("Flatten", {x}), Weights({512, 10}, -0.1, 0.1)})}));
  EXPECT_EQ(Converted(),
            "Mul Cast* Conv* HardSwish* ReduceMean* Conv* Sigmoid* Mul* Add* MaxPool* Resize* "
            "Flatten* MatMul* Cast Softmax");
  Executor executor(std::make_shared<CompiledModel>(
      Definition(), LoweringOptions{.emulates_f16 = true}, Precision::kF16));
  const std::vector<Tensor> outputs = Must(Execute(executor, samples()));
  const std::vector<Tensor> expected = Must(Interpret(graph(), samples()));
  EXPECT_TRUE(AllNear(outputs, expected, 0x1p-10));
  EXPECT_FALSE(AllNear(outputs, expected, 1e-6));
}

TEST_F(HalfNodes, TheTailStaysInFloat32) {
  Value* boxes = Op("Mul", {Op("Sigmoid", {Layer(Image())}), Scalar(8)});
  Output(Op("Add", {boxes, Weights({6, 6}, 0, 640)}));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Sigmoid Mul Add");
}

TEST_F(HalfNodes, ALayerThatAddsAGridStaysInFloat32) {
  Output(
      Op("Conv", {Layer(Image()), Weights({8, 8, 1, 1}), nullptr, Weights({1, 8, 6, 6}, 0, 640)}));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Conv");
}

TEST_F(HalfNodes, AttentionsScoresStayInFloat32) {
  Value* x = Op("MatMul", {Input({8, 8}), Weights({8, 8})});
  Value* weights = Op("Softmax", {Op("MatMul", {x, x})});
  Output(Op("MatMul", {Op("MatMul", {weights, x}), Weights({8, 8})}));
  EXPECT_EQ(Converted(), "Cast* MatMul* Cast MatMul Softmax MatMul Cast* MatMul* Cast");
}

TEST_F(HalfNodes, ALayerBeforeAComparisonStaysInFloat32) {
  Output(Op("Greater", {Layer(Layer(Image())), Scalar(0)}));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Conv Greater");
}

TEST_F(HalfNodes, WeightsMustFit) {
  Value* x = Image();
  for (const double largest : {1e6, 1e-5}) Output(Pointwise(x, largest));
  Output(Op("Conv", {x, Weights({8, 8, 1, 1}), Weights({8}, 1e5, 1e6)}));
  // These count.
  Output(Op("Conv", {x, Fixed(Floats({1, 8, 1, 1}, std::vector(8, 1.0F)))}));
  EXPECT_EQ(Converted(), "Conv Conv Conv Conv");
}

TEST_F(HalfNodes, EndWhereGainsAddUpToAnOverflow) {
  Output(Pointwise(Pointwise(Pointwise(Image(), 15), 15), 15));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Conv Conv");
}

TEST_F(HalfNodes, ASquareStaysInFloat32UntilItIsBounded) {
  Value* x = Layer(Image());
  Output(Layer(Op("Tanh", {Layer(Op("Mul", {x, x}))})));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Mul Conv Tanh Cast* Conv* Cast");
}

TEST_F(HalfNodes, AMaskStaysInFloat32) {
  Output(Layer(Op("Sigmoid", {Op("Add", {Layer(Image()), Weights({6, 6}, -1e9, 0)})})));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Add Sigmoid Cast* Conv* Cast");
}

TEST_F(HalfNodes, ATinyScaleStaysInFloat32) {
  Value* x = Layer(Image());
  Output(Layer(Op("Add", {Op("Mul", {x, Scalar(1e-6)}), x})));
  EXPECT_EQ(Converted(), "Cast* Conv* Cast Mul Add Cast* Conv* Cast");
}

TEST_F(HalfNodes, SamplesOfSixteenBitsStayInFloat32) {
  Output(Layer(Input({1, 1, 64})));
  Value* integers = Input({1, 8, 6, 6}, DataType::kI16);
  Output(Layer(Op("Cast", {integers}, {{"to", static_cast<int64_t>(DataType::kF32)}})));
  EXPECT_EQ(Converted(), "Conv Cast Conv");
}

TEST_F(HalfNodes, WeightsThatAreStoredSmallerAreJudgedAsWidened) {
  Value* bytes = Fixed(random().Uniform({8, 8}, -127, 127, DataType::kI8));
  Value* x = Op("MatMul", {Input({4, 8}), Op("DequantizeLinear", {bytes, Scalar(0.003)})});
  Output(Op("MatMul", {x, Op("DequantizeLinear", {bytes, Scalar(3e3)})}));
  EXPECT_EQ(Converted(), "Cast* MatMul* Cast MatMul");
}

TEST_F(HalfNodes, AModelInHalvesNeedsNoCasts) {
  const auto weights = [&] { return Fixed(random().Uniform({8, 8}, -1, 1, DataType::kF16)); };
  Value* x = Op("MatMul", {Input({4, 8}, DataType::kF16), weights()});
  Output(Op("MatMul", {Op("Relu", {x}), weights()}));
  EXPECT_EQ(Converted(), "MatMul* Relu* MatMul*");
}

}  // namespace
}  // namespace strop
