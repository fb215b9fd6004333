// The fusion of dynamically quantized layers: structure, numbers and near misses.
#include "schema/ops/quantized/quantized.h"
#include "tests/optimizer/pass_test.h"
#include "tests/support/execute.h"

namespace strop {
namespace {

class FuseDynamicQuantization : public PassTest {
 protected:
  using Quantized = std::vector<Value*>;

  Quantized Quantize(Value* x) { return OpWithOutputs(3, "DynamicQuantizeLinear", {x}); }
  Value* Scales(const Dims& dims) { return Weights(dims, 0.001, 0.004); }

  // As floats. Weights of rank 2 make it a MatMul, and others a Conv.
  Value* Sums(const Quantized& x, const Dims& weights, Value* bias = nullptr) {
    Value* sums = Op(weights.size() == 2 ? "QuantizedMatMul" : "QuantizedConv",
                     {x[0], Fixed(random().Uniform(weights, 0, 255, DataType::kU8)), nullptr,
                      nullptr, x[2], Fixed(Tensor::Scalar(DataType::kU8, 120))},
                     AttributesOf(Requantization::None()));
    if (bias != nullptr) sums = Op("Add", {sums, bias});
    return Op("Cast", {sums}, {{"to", static_cast<int64_t>(DataType::kF32)}});
  }
  Value* Layer(const Quantized& x, const Dims& weights, const Dims& scales = {}) {
    return Op("Mul", {Sums(x, weights), Op("Mul", {x[1], Scales(scales)})});
  }
  // A bias for four channels, as older versions of quantize_dynamic quantize it.
  Value* BiasIn(Value* unit, const Dims& dims) {
    Value* steps = Op("Floor", {Op("Div", {Weights({4}), unit})});
    return Op("Reshape",
              {Op("Cast", {steps}, {{"to", static_cast<int64_t>(DataType::kI32)}}), Ints(dims)});
  }
};

TEST_F(FuseDynamicQuantization, WithBiasResidualAndActivation) {
  Value* x = DynamicInput({2, -3, 8});
  Value* biased = Op("Add", {Weights({8}), Layer(Quantize(x), {8, 8}, {8})});
  EXPECT_EQ(Optimized(Op("Gelu", {Op("Add", {x, biased})})), "DynamicQuantizedMatMul");
}

TEST_F(FuseDynamicQuantization, ForEachLayerThatSharesTheQuantizedInput) {
  const Quantized x = Quantize(Input({3, 8}));
  Value* scale = Op("Mul", {x[1], Scales({})});
  Output(Op("Mul", {Sums(x, {8, 5}), scale}));
  EXPECT_EQ(Optimized(Op("Mul", {scale, Sums(x, {8, 6})})),
            "DynamicQuantizedMatMul DynamicQuantizedMatMul");
}

TEST_F(FuseDynamicQuantization, WithTheScalesAppliedInTurn) {
  const Quantized x = Quantize(Input({3, 8}));
  Output(Op("Mul", {Op("Mul", {Sums(x, {8, 5}), Scales({5})}), x[1]}));
  EXPECT_EQ(Optimized(Op("Mul", {Op("Mul", {Sums(x, {8, 5}), x[1]}), Scales({1, 5})})),
            "DynamicQuantizedMatMul DynamicQuantizedMatMul");
}

TEST_F(FuseDynamicQuantization, WithPaddingAndABatchNorm) {
  Value* padded = Op("Pad", {Input({2, 3, 9}), Ints({0, 0, 1, 0, 0, 2})});
  EXPECT_EQ(Optimized(Op("Relu", {BatchNorm(Layer(Quantize(padded), {4, 3, 3}, {4, 1}))})),
            "DynamicQuantizedConv");
}

TEST_F(FuseDynamicQuantization, BetweenTheReshapesOfAFlattenedInput) {
  Value* x = Input({2, 3, 8});
  Value* rows = Layer(Quantize(Op("Reshape", {x, Ints({6, 8})})), {8, 8});
  EXPECT_EQ(Optimized(Op("Add", {Op("Reshape", {rows, Ints({2, 3, 8})}), x})),
            "DynamicQuantizedMatMul");
}

// The fused bias is not rounded. The unit here is below the tolerance of the comparison.
TEST_F(FuseDynamicQuantization, WithABiasThatIsQuantizedOnEveryRun) {
  const Quantized x = Quantize(Input({1, 3, 4}));
  Value* unit = Op("Mul", {x[1], Scalar(0.002)});
  EXPECT_EQ(Optimized(Op("Mul", {Sums(x, {4, 3, 1}, BiasIn(unit, {1, -1, 1})), unit})),
            "DynamicQuantizedConv");
}

TEST_F(FuseDynamicQuantization, NotWithABiasInOtherUnitsOrAlongAnotherAxis) {
  const Quantized x = Quantize(Input({1, 3, 4}));
  Value* unit = Op("Mul", {x[1], Scalar(0.002)});
  Output(Op("Mul", {Sums(x, {4, 3, 1}, BiasIn(x[1], {1, -1, 1})), unit}));
  EXPECT_THAT(Optimized(Op("Mul", {Sums(x, {4, 3, 1}, BiasIn(unit, {1, 1, -1})), unit})),
              testing::Not(testing::HasSubstr("DynamicQuantized")));
}

TEST_F(FuseDynamicQuantization, NotWithAScaleForEachRowOrPixel) {
  Output(Layer(Quantize(Input({5, 8})), {8, 5}, {5, 1}));
  EXPECT_THAT(Optimized(Layer(Quantize(Input({1, 3, 4})), {4, 3, 1}, {4})),
              testing::Not(testing::HasSubstr("DynamicQuantized")));
  EXPECT_THAT(Declined("fuse-dynamic-quantization"), testing::HasSubstr("each output channel"));
}

TEST_F(FuseDynamicQuantization, NotWithTheScaleOrZeroPointOfAnotherTensor) {
  const Quantized x = Quantize(Input({3, 8}));
  const Quantized other = Quantize(Input({4}));
  Output(Layer({x[0], other[1], x[2]}, {8, 5}));
  EXPECT_THAT(Optimized(Layer({x[0], x[1], other[2]}, {8, 5})),
              testing::Not(testing::HasSubstr("DynamicQuantized")));
}

TEST_F(FuseDynamicQuantization, NotWhenTheSumsAreAnOutput) {
  const Quantized x = Quantize(Input({3, 8}));
  Value* sums = Sums(x, {8, 5});
  Output(sums);
  EXPECT_EQ(Optimized(Op("Mul", {sums, x[1]})), "DynamicQuantizeLinear QuantizedMatMul Cast Mul");
}

class ShareTiedTables : public PassTest {
 protected:
  Value* Table() { return Fixed(random().Uniform({20, 16}, 0, 255, DataType::kU8)); }
  Value* Real(Value* bytes) {
    return Op("DequantizeLinear", {bytes, Scalar(0.01), Fixed(Tensor::Scalar(DataType::kU8, 120))});
  }
  Value* Rows(Value* table) {
    return Real(Op("Gather", {table, InputWith(Int64s({2}, {19, -3}))}));
  }
  Value* Head(Value* x, Value* table) { return Op("MatMul", {x, Real(Transpose(table, {1, 0}))}); }
};

TEST_F(ShareTiedTables, BetweenAnEmbeddingAndAHead) {
  Value* table = Table();
  EXPECT_EQ(Optimized(Head(Op("Tanh", {Rows(table)}), table)), "BlockDequantize Tanh BlockMatMul");
  EXPECT_EQ(graph().nodes().front().input(1)->constant.identity(),
            graph().nodes().back().input(1)->constant.identity());
}

TEST_F(ShareTiedTables, NotForTwoTables) {
  EXPECT_EQ(Optimized(Head(Op("Tanh", {Rows(Table())}), Table())),
            "Gather DequantizeLinear Tanh MatMul");
}

class RandomDynamicLayer : public FuseDynamicQuantization,
                           public testing::WithParamInterface<int> {};

// Large enough for several blocks of rows, panels and pieces of a range.
TEST_P(RandomDynamicLayer, GivesTheNumbersOfTheSeparateOperators) {
  random() = Random(GetParam());
  const int64_t in = random().Int(1, 70);
  const int64_t out = random().Int(1, 150);
  const auto rows = random().Pick<int64_t>({1, 2, 5, 130, 250});
  const bool convolves = random().Chance();
  const Dims weights = convolves ? Dims{out, in, std::min<int64_t>(rows, 3)} : Dims{in, out};
  const Dims channels = convolves ? Dims{out, 1} : Dims{out};
  Value* x = DynamicInput(convolves ? Dims{1, in, -rows} : Dims{-rows, in});
  Value* y = Layer(Quantize(x), weights, random().Chance() ? channels : Dims());
  if (random().Chance()) y = Op(random().Chance() ? "Add" : "Mul", {y, Weights(channels)});
  if (random().Chance()) y = Op(random().Chance() ? "Relu" : "Tanh", {y});
  EXPECT_EQ(Optimized(y), convolves ? "DynamicQuantizedConv" : "DynamicQuantizedMatMul");
  Executor executor(Compile(graph()), static_cast<int>(random().Int(1, 3)));
  EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), Must(Interpret(graph(), samples()))));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomDynamicLayer, testing::Range(0, 24));

}  // namespace
}  // namespace strop
