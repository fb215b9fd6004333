// Each rule of keep-quantized and fuse-quantized: what it leaves, its bytes, and a near miss.
#include <numeric>

#include "gmock/gmock.h"

#include "optimizer/passes/optimizer.h"
#include "schema/graph/copier.h"
#include "tests/optimizer/quantized_graph.h"

namespace strop {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Grid kUnsignedGrid{1.0 / 32, 121, DataType::kU8};
constexpr Grid kShiftedGrid{1.0 / 16, -7};

class QuantizedRules : public testing::Test, public QuantizedGraph {
 protected:
  // Optimizes with `value` as the last output, checks that no element moves by more than
  // `allowed`, and lists the operators. The next call starts on an empty graph.
  std::string Optimized(Value* value, double allowed = 0) {
    Output(value);
    const std::vector<Tensor> before = Must(Interpret(graph(), samples()));
    Graph optimized = Must(CopyGraph(graph()));
    declined_.clear();
    for (const PassReport& pass : Must(Optimize(optimized)).passes) {
      for (const DeclinedRewrite& rewrite : pass.declined) declined_ += rewrite.reason + "\n";
    }
    const std::vector<Tensor> after = Must(Interpret(optimized, samples()));
    for (size_t i = 0; i < before.size(); ++i) {
      EXPECT_EQ(after[i].dims(), before[i].dims());
      EXPECT_THAT(after[i].ToDoubles(),
                  testing::Pointwise(testing::DoubleNear(allowed), before[i].ToDoubles()));
    }
    static_cast<QuantizedGraph&>(*this) = QuantizedGraph();
    return OpsOf(optimized);
  }

  Value* Picture(const Grid& grid = kUnsignedGrid) { return RealInput({1, 4, 5, 6}, grid); }
  Value* Convolved(Value* x, Value* bias = nullptr) {
    return Op("Conv", {x, ChannelWeights({4, 4, 3, 3}, 0), bias ? bias : RealBias({4})},
              {{"pads", Dims{1, 1, 1, 1}}});
  }
  Value* Relu6(Value* x) { return Op("Clip", {x, Scalar(0), Scalar(6)}); }
  Value* Pooled(const char* op, Value* x) { return Op(op, {x}, {{"kernel_shape", Dims{2, 3}}}); }
  Value* Padded(Value* x, Value* fill = nullptr, const char* mode = "constant") {
    return Op("Pad", {x, Ints({0, 0, 1, 0, 0, 0, 2, 1}), fill}, {{"mode", mode}});
  }
  Value* Resized(Value* x, const char* mode) {
    return Op("Resize", {x, nullptr, nullptr, Ints({1, 4, 10, 9})}, {{"mode", mode}});
  }

  std::string declined_;
};

TEST_F(QuantizedRules, ConvolutionTakesBiasAndClamp) {
  EXPECT_EQ(Optimized(Quantize(Relu6(Convolved(Picture())), kShiftedGrid)), "QuantizedConv");
}

TEST_F(QuantizedRules, ConvolutionWithOrdinaryScalesIsWithinOneStep) {
  Value* sums = Convolved(Picture({0.0213, 3}), Weights({4}));
  EXPECT_EQ(Optimized(Quantize(sums, {0.0377, -5}), 1), "QuantizedConv");
}

TEST_F(QuantizedRules, DepthwiseGroupedTransposedAndWideConvolutions) {
  Value* y =
      Op("Conv", {Picture(), ChannelWeights({8, 1, 3, 3}, 0, DataType::kU8)}, {{"group", 4}});
  EXPECT_EQ(Optimized(Quantize(y, {})), "QuantizedConv");
  y = Op("ConvTranspose", {Picture(), ChannelWeights({4, 3, 2, 2}, 1), RealBias({6})},
         {{"group", 2}, {"strides", Dims{2, 2}}});
  EXPECT_EQ(Optimized(Quantize(y, {})), "QuantizedConvTranspose");
  const Grid wide{1.0 / 4096, 0, DataType::kI16};
  EXPECT_EQ(Optimized(Quantize(Convolved(Picture(wide)), wide), 1), "QuantizedConv");
}

TEST_F(QuantizedRules, ScalesAlongTheInputChannelsAreNoIntegerGemm) {
  Value* y = Op("Conv", {Picture(), ChannelWeights({4, 4, 3, 3}, 1)});
  EXPECT_EQ(Optimized(Quantize(y, {})), "DequantizeLinear Conv QuantizeLinear");
  EXPECT_THAT(declined_, HasSubstr("one per output channel"));
}

TEST_F(QuantizedRules, BiasMustFitTheAccumulator) {
  Value* y = Convolved(Picture(), Weights({4}, 1e6, 2e6));
  EXPECT_THAT(Optimized(Quantize(y, {16384}), 1), Not(HasSubstr("QuantizedConv")));
  EXPECT_THAT(declined_, HasSubstr("fits its accumulator"));

  // Steps of the accumulator are here far coarser than those of the output.
  Value* zeros = Dequantize(Fixed(Tensor::Zeros(DataType::kI8, {6, 3})), {1});
  y = Op("MatMul", {RealInput({2, 6}, {1}), zeros, Weights({3})});
  EXPECT_THAT(Optimized(Quantize(y, {})), Not(HasSubstr("QuantizedMatMul")));
}

TEST_F(QuantizedRules, BiasAtTheEndOfItsTypeNeverWrapsTheSum) {
  const auto matmul = [&] {
    Value* bias = Dequantize(Fixed(TensorOf(DataType::kI32, {2}, {-0x1p31, 0x1p31 - 1})),
                             {0x1p-32, 0, DataType::kI32});
    return Op("MatMul", {RealInput({40, 16}), RealWeights({16, 2}, {0x1p-26}), bias});
  };
  EXPECT_EQ(Optimized(Quantize(matmul(), {})), "QuantizedMatMul");
  // Here clamping the bias to leave room in the accumulator would cost several steps of the output.
  const Grid fine{0x1p-15, 0, DataType::kI16};
  EXPECT_THAT(Optimized(Quantize(matmul(), fine), 1), Not(HasSubstr("QuantizedMatMul")));
  EXPECT_EQ(Optimized(matmul(), 1e-7), "QuantizedMatMul DequantizeLinear Add");
}

TEST_F(QuantizedRules, LongSumIsOneIntegerGemmOnlyIfItsWeightsCannotOverflow) {
  constexpr int64_t kDepth = 70000;
  const auto filled = [&](const Dims& dims, double number, DataType type) {
    return random().Uniform(dims, number, number, type);
  };
  const auto input = [&](const Dims& dims) {
    return Dequantize(InputWith(filled(dims, 255, DataType::kU8)), {0x1p-8, 0, DataType::kU8});
  };
  const auto weights = [&](const Dims& dims, double number) {
    return Dequantize(Fixed(filled(dims, number, DataType::kI8)), {0x1p-23});
  };
  const auto matmul = [&](double weight) {
    return Quantize(Op("MatMul", {input({1, kDepth}), weights({kDepth, 2}, weight)}), {});
  };
  EXPECT_EQ(Optimized(matmul(120)), "QuantizedMatMul");
  EXPECT_THAT(Optimized(matmul(-121)), HasSubstr("QuantizedMatMul DequantizeLinear ReduceSum"));

  const auto convolved = [&](double weight) {
    return Quantize(Op("Conv", {input({1, kDepth / 4, 4}), weights({2, kDepth / 4, 4}, weight)}),
                    {});
  };
  EXPECT_EQ(Optimized(convolved(-120)), "QuantizedConv");
  EXPECT_THAT(Optimized(convolved(121)), Not(HasSubstr("QuantizedConv")));
  EXPECT_THAT(declined_, HasSubstr("might not fit in 32 bits"));
}

TEST_F(QuantizedRules, GemmInEveryOrientation) {
  for (const int a : {0, 1}) {
    for (const int b : {0, 1}) {
      Value* y =
          Op("Gemm",
             {RealInput({5, 5}, kUnsignedGrid), ChannelWeights({5, 5}, 1 - b), RealBias({1, 5})},
             {{"transA", a}, {"transB", b}, {"alpha", -0.5F}, {"beta", 2.0F}});
      EXPECT_EQ(Optimized(Quantize(y, kShiftedGrid)),
                a ? "Transpose QuantizedMatMul" : "QuantizedMatMul");
    }
  }
}

TEST_F(QuantizedRules, MatMulTakesAnAddedBiasOnlyAlongItsColumns) {
  const auto matmul = [&] {
    return Op("MatMul", {RealInput({2, 3, 7}), ChannelWeights({7, 3}, 1)});
  };
  EXPECT_EQ(Optimized(Quantize(Op("Add", {RealBias({3}), matmul()}), {})), "QuantizedMatMul");
  EXPECT_EQ(Optimized(Quantize(Op("Add", {matmul(), RealBias({3, 1})}), {})),
            "QuantizedMatMul DequantizeLinear Add QuantizeLinear");
}

TEST_F(QuantizedRules, MatMulOfTwoActivationsMayHaveDynamicDims) {
  Value* keys = Dequantize(InputWith(AnyStored({2, 4, 5}, DataType::kU8)), kUnsignedGrid);
  Output(Quantize(Op("MatMul", {RealInput({2, 3, 4}), keys}), kShiftedGrid));
  Graph dynamic = Must(CopyGraph(graph(), {{DataType::kU8, Shape{2, 4, Dim::Unknown()}},
                                           {DataType::kI8, Shape{2, Dim::Unknown(), 4}}}));
  Must(Optimize(dynamic));
  EXPECT_EQ(OpsOf(dynamic), "QuantizedMatMul");
  EXPECT_EQ(Must(Interpret(dynamic, samples())), Must(Interpret(graph(), samples())));
}

TEST_F(QuantizedRules, GemmThatStaysFloatIsSummedInIntegers) {
  EXPECT_EQ(Optimized(Op("Mul", {Convolved(Picture()), Input({1, 4, 5, 6})})),
            "QuantizedConv DequantizeLinear Mul");
  EXPECT_EQ(Optimized(Convolved(Picture(), Weights({4})), 1e-6),
            "QuantizedConv DequantizeLinear Add");
  EXPECT_EQ(Optimized(Op("Gemm", {RealInput({2, 5}), ChannelWeights({5, 3}, 1), Input({2, 3})},
                         {{"beta", 2.0F}}),
                      1e-6),
            "QuantizedMatMul DequantizeLinear ElementwiseChain");
  EXPECT_EQ(Optimized(Convolved(Input({1, 4, 5, 6}))), "Conv");
}

TEST_F(QuantizedRules, GemmThatIsReadTwiceKeepsItsDigits) {
  Value* y = Convolved(Picture());
  Output(y);
  EXPECT_EQ(Optimized(Quantize(y, {})), "QuantizedConv DequantizeLinear QuantizeLinear");
}

TEST_F(QuantizedRules, ResidualIsFusedWithOrWithoutARoundingBeforeIt) {
  for (const bool rounds : {false, true}) {
    for (const bool swapped : {false, true}) {
      Value* x = Picture();
      Value* y = rounds ? Round(Convolved(x), {1.0 / 8, 5}) : Convolved(x);
      Value* sum = Op("Add", {swapped ? x : y, swapped ? y : x});
      EXPECT_EQ(Optimized(Quantize(Op("Relu", {sum}), kShiftedGrid)), "QuantizedConv");
    }
  }
}

TEST_F(QuantizedRules, ResidualThatBroadcastsOrWhoseGemmIsReadElsewhereIsNot) {
  Value* y = Round(Convolved(Picture()), {});
  EXPECT_EQ(Optimized(Quantize(Op("Add", {y, RealInput({1, 4, 1, 1})}), {})),
            "QuantizedConv QuantizedAdd");
  Value* stored = Quantize(Convolved(Picture()), {});
  Output(stored);
  EXPECT_EQ(Optimized(Quantize(Op("Add", {Dequantize(stored, {}), Picture()}), {})),
            "QuantizedConv QuantizedAdd");
}

TEST_F(QuantizedRules, PaddingIsFusedOnlyIfItAddsRealZeros) {
  const auto padded = [&](Value* fill, const char* mode) {
    return Round(Padded(Picture(), fill, mode), kUnsignedGrid);
  };
  EXPECT_EQ(Optimized(Quantize(Convolved(padded(nullptr, "constant")), {})), "QuantizedConv");
  EXPECT_EQ(Optimized(Quantize(Pooled("AveragePool", padded(nullptr, "constant")), {})),
            "QuantizedAveragePool");
  EXPECT_EQ(Optimized(Quantize(Convolved(padded(nullptr, "edge")), {})), "Pad QuantizedConv");
  // This one is stored as 0.
  EXPECT_EQ(Optimized(Quantize(Convolved(padded(Scalar(-121.0 / 32), "constant")), {})),
            "Pad QuantizedConv");
  EXPECT_EQ(Optimized(Padded(Picture(), Scalar(0.01))), "DequantizeLinear Pad");
}

TEST_F(QuantizedRules, ArithmeticBroadcastsAndMixesTypes) {
  for (const std::string op : {"Add", "Sub", "Mul"}) {
    Value* y = Op(op, {Picture(), RealInput({4, 1, 1}, kShiftedGrid)});
    EXPECT_EQ(Optimized(Quantize(Relu6(y), {1.0 / 8, 3})),
              op == "Mul" ? "QuantizedMul" : "QuantizedAdd");
  }
  EXPECT_EQ(Optimized(Quantize(Op("Add", {Picture(), Input({4, 1, 1})}), {})),
            "DequantizeLinear Add QuantizeLinear");
}

TEST_F(QuantizedRules, Averages) {
  Value* y =
      Op("AveragePool", {Picture()}, {{"kernel_shape", Dims{3, 3}}, {"pads", Dims{1, 1, 1, 1}}});
  EXPECT_EQ(Optimized(Quantize(y, kShiftedGrid)), "QuantizedAveragePool");
  for (const std::string op : {"ReduceMean", "ReduceSum"}) {
    EXPECT_EQ(Optimized(Quantize(Op(op, {Picture(), Ints({2, 3})}), {0.25, 1})), "Quantized" + op);
  }
  EXPECT_EQ(Optimized(Pooled("AveragePool", Picture())), "DequantizeLinear AveragePool");
}

TEST_F(QuantizedRules, SoftmaxTakesOnlyAPositiveFactor) {
  const Grid probabilities{1.0 / 256, -128};
  const auto softmax = [&](double beta) {
    return Quantize(Op("Softmax", {Op("Mul", {Picture(), Scalar(beta)})}, {{"axis", 1}}),
                    probabilities);
  };
  EXPECT_EQ(Optimized(softmax(1)), "QuantizedSoftmax");
  EXPECT_EQ(Optimized(softmax(0.7)), "QuantizedSoftmax");
  EXPECT_THAT(Optimized(softmax(-0.7)), Not(HasSubstr("QuantizedSoftmax")));
}

TEST_F(QuantizedRules, FunctionsOfOneTensorBecomeTables) {
  for (const char* op : {"Sigmoid", "Tanh", "HardSwish", "Gelu", "Mish", "Floor", "Log"}) {
    EXPECT_EQ(Optimized(Quantize(Op(op, {Picture()}), {0.021, -90})), "Lookup") << op;
  }
  Value* x = Picture({1.0 / 4096, 0, DataType::kI16});
  EXPECT_EQ(Optimized(Quantize(Op("Mul", {x, Op("Sigmoid", {x})}), kUnsignedGrid)), "Lookup");
  Value* per_channel = Op("PRelu", {Picture(), Weights({4, 1, 1})});
  EXPECT_THAT(Optimized(Quantize(per_channel, {})), Not(HasSubstr("Lookup")));
  Value* more_axes = Op("Add", {RealInput({3}), Weights({1, 1})});
  EXPECT_THAT(Optimized(Quantize(more_axes, {})), Not(HasSubstr("Lookup")));
}

TEST_F(QuantizedRules, TablesOfRareFunctionsAgreeWithTheCLibrary) {
  const auto all_bytes = [&](double scale) {
    std::vector<double> numbers(TableSize(DataType::kI8));
    std::iota(numbers.begin(), numbers.end(), -128);
    return Dequantize(InputWith(TensorOf(DataType::kI8, {std::ssize(numbers)}, numbers)), {scale});
  };
  const Grid fine{0.00037, 0, DataType::kI16};
  for (const double scale : {1.0 / 64, 0.37, 1.3e4, 1.7e36}) {
    for (const char* op : {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Celu", "Cos", "Cosh",
                           "Mish", "Selu", "Sin", "Sinh", "Softplus", "Swish", "Tan"}) {
      SCOPED_TRACE(absl::StrCat(op, " in steps of ", scale));
      EXPECT_EQ(Optimized(Quantize(Op(op, {all_bytes(scale)}), fine)), "Lookup");
    }
    for (const double number : {-3.0, -0.5, 0.0, 1.7, 4.0}) {
      SCOPED_TRACE(absl::StrCat("Pow with ", number, " in steps of ", scale));
      EXPECT_EQ(Optimized(Quantize(Op("Pow", {all_bytes(scale), Scalar(number)}), fine)), "Lookup");
      EXPECT_EQ(Optimized(Quantize(Op("Pow", {Scalar(number), all_bytes(scale)}), fine)), "Lookup");
    }
  }
}

TEST_F(QuantizedRules, TablesComposeAndKeepTheirRoundings) {
  Value* x = Picture();
  Value* gate = Round(Op("Sigmoid", {x}), {1.0 / 8});
  EXPECT_EQ(Optimized(Quantize(Op("Tanh", {Round(Op("Mul", {x, gate}), {})}), {})), "Lookup");
  gate = Round(Op("Sigmoid", {Picture()}), {});
  EXPECT_EQ(Optimized(Quantize(Op("Mul", {Picture(), gate}), {})), "Lookup QuantizedMul");
}

TEST_F(QuantizedRules, ClampAfterARoundingNarrowsTheRangeOnlyOnTheSameGrid) {
  const auto clamped = [&](Value* y) { return Relu6(Round(y, kShiftedGrid)); };
  EXPECT_EQ(Optimized(Quantize(clamped(Convolved(Picture())), kShiftedGrid)), "QuantizedConv");
  Value* sum = Op("Add", {Convolved(Picture()), Picture()});
  EXPECT_EQ(Optimized(Quantize(clamped(sum), kShiftedGrid)), "QuantizedConv");
  EXPECT_EQ(Optimized(Quantize(clamped(Convolved(Picture())), {})), "QuantizedConv Lookup");
}

TEST_F(QuantizedRules, PairsVanishOnlyWhereNothingChanges) {
  EXPECT_EQ(Optimized(Quantize(Picture(), kUnsignedGrid)), "");
  EXPECT_EQ(Optimized(Quantize(Picture(), {1.0 / 32, 120, DataType::kU8})), "Lookup");
  EXPECT_EQ(Optimized(Quantize(Picture(), {1.0 / 32, -7})), "Lookup");
  EXPECT_EQ(Optimized(Round(Input({9}), {})), "QuantizeLinear DequantizeLinear");
  // Requantized to a coarser scale and back.
  EXPECT_EQ(Optimized(Quantize(Round(Picture(), kShiftedGrid), kUnsignedGrid)), "Lookup");
}

TEST_F(QuantizedRules, MovementRunsOnBytesUnlessItsOrderIsReversed) {
  Value* moved = Transpose(Op("Flatten", {Pooled("MaxPool", Picture())}), {1, 0});
  EXPECT_EQ(Optimized(moved), "MaxPool Flatten Transpose DequantizeLinear");
  EXPECT_EQ(Optimized(Pooled("MaxPool", Picture({-0.5}))), "DequantizeLinear MaxPool");
}

TEST_F(QuantizedRules, ConcatRequantizesOnlyTheInputsOnOtherGrids) {
  const auto joined = [&] {
    return Op("Concat", {Picture(), Picture(kShiftedGrid)}, {{"axis", 1}});
  };
  EXPECT_EQ(Optimized(Quantize(joined(), kUnsignedGrid)), "Lookup Concat");
  EXPECT_EQ(Optimized(Quantize(Relu6(joined()), kUnsignedGrid)), "Lookup Lookup Concat");
  EXPECT_EQ(Optimized(joined()), "DequantizeLinear DequantizeLinear Concat");
}

TEST_F(QuantizedRules, QuantizingMovesUpToItsGemmButNotPastAThinningSlice) {
  Value* y = Op("Relu", {Pooled("MaxPool", Convolved(Picture()))});
  EXPECT_EQ(Optimized(Quantize(Op("Flatten", {y}), {})), "QuantizedConv MaxPool Flatten");
  EXPECT_EQ(Optimized(Quantize(Op("Slice", {Input({9}), Ints({0}), Ints({2})}), {})),
            "Slice QuantizeLinear");
}

TEST_F(QuantizedRules, ResizeInterpolatesBytesOnlyIfItsResultHasTheSameGrid) {
  const Grid grid{1.0 / 32, 120, DataType::kU8};
  EXPECT_EQ(Optimized(Resized(Picture(), "nearest")), "Resize DequantizeLinear");
  EXPECT_EQ(Optimized(Quantize(Resized(Picture(grid), "linear"), grid), 1), "Resize");
  EXPECT_EQ(Optimized(Quantize(Resized(Picture(grid), "linear"), {})),
            "DequantizeLinear Resize QuantizeLinear");
}

TEST_F(QuantizedRules, WeightsAreRearrangedAsBytesWhileTheirChannelsStayWhole) {
  const auto convolved = [&](Value* weights) {
    return Quantize(Op("Conv", {Picture(), weights}), {});
  };
  EXPECT_EQ(Optimized(convolved(Transpose(ChannelWeights({2, 2, 4, 3}, 3), {3, 2, 0, 1}))),
            "QuantizedConv");
  EXPECT_EQ(Optimized(convolved(Op("Reshape", {ChannelWeights({3, 16}, 0), Ints({3, 4, 2, 2})}))),
            "QuantizedConv");
  EXPECT_EQ(Optimized(convolved(Op("Reshape", {ChannelWeights({16, 3}, 1), Ints({3, 4, 2, 2})}))),
            "DequantizeLinear Conv QuantizeLinear");
}

TEST_F(QuantizedRules, EmbeddingsAreGatheredAsBytes) {
  const auto gathered = [&](int scaled_axis) {
    return Op("Gather",
              {ChannelWeights({50, 40}, scaled_axis), InputWith(Int64s({1, 3}, {7, -1, 0}))});
  };
  EXPECT_EQ(Optimized(gathered(0)), "Gather Gather Gather DequantizeLinear");
  EXPECT_EQ(Optimized(gathered(1)), "Gather DequantizeLinear");
}

TEST_F(QuantizedRules, LargeWeightsOfAFloatGemmStayBytes) {
  EXPECT_EQ(
      Optimized(Op("MatMul", {Input({2, 50}), Transpose(ChannelWeights({40, 50}, 0), {1, 0})})),
      "DequantizeLinear MatMul");
  EXPECT_EQ(Optimized(Op("MatMul", {Input({2, 5}), ChannelWeights({5, 4}, 1)})), "MatMul");
}

}  // namespace
}  // namespace strop
