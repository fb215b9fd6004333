// Fusion of decomposed norms, activations and softmax.
#include <cmath>

#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;
using testing::Not;

class Recognize : public PassTest {
 protected:
  Value* Add(Value* a, Value* b) { return Op("Add", {a, b}); }
  Value* Sub(Value* a, Value* b) { return Op("Sub", {a, b}); }
  Value* Mul(Value* a, Value* b) { return Op("Mul", {a, b}); }
  Value* Div(Value* a, Value* b) { return Op("Div", {a, b}); }
  Value* Mean(Value* x, const Dims& axes = {-1}) { return Op("ReduceMean", {x, Ints(axes)}); }
  Value* Deviation(Value* x, const Dims& axes = {-1}) {
    return Op("Sqrt", {Add(Mean(Op("Pow", {x, Scalar(2)}), axes), Scalar(1e-3))});
  }
  Value* Standardized(Value* x, const Dims& axes = {-1}) {
    Value* centred = Sub(x, Mean(x, axes));
    return Div(centred, Deviation(centred, axes));
  }
  Value* ErfGelu(Value* x, double divisor = M_SQRT2) {
    return Mul(Mul(x, Add(Op("Erf", {Div(x, Scalar(divisor))}), Scalar(1))), Scalar(0.5));
  }
  Value* Relu6(Value* x) { return Op("Clip", {x, Scalar(0), Scalar(6)}); }
  // Wide enough to reach both flat ends of a gate.
  Value* Wide() { return InputWith(random().Uniform({4, 16}, -5, 5)); }
};

TEST_F(Recognize, PyTorchsLayerNorm) {
  Value* y = Standardized(DynamicInput({-2, -3, 7}));
  EXPECT_EQ(Optimized(Add(Mul(y, Weights({7})), Weights({1, 1, 7}))), "LayerNormalization");
}

TEST_F(Recognize, TensorFlowsLayerNorm) {
  Value* x = Input({2, 3, 7});
  Value* mean = Mean(x);
  Value* centred = Sub(x, mean);
  Value* inverse = Op("Reciprocal", {Op("Sqrt", {Add(Mean(Mul(centred, centred)), Scalar(1e-3))})});
  Value* factor = Mul(inverse, Weights({7}));
  EXPECT_EQ(Optimized(Add(Mul(x, factor), Sub(Weights({7}), Mul(mean, factor)))),
            "LayerNormalization");
}

TEST_F(Recognize, ALayerNormFromMoments) {
  Value* x = Input({3, 7});
  Value* mean = Mean(x);
  Value* variance = Op("Max", {Scalar(0), Sub(Mean(Mul(x, x)), Mul(mean, mean))});
  EXPECT_EQ(Optimized(Mul(Sub(x, mean), Op("Pow", {Add(variance, Scalar(1e-3)), Scalar(-0.5)}))),
            "LayerNormalization");
}

TEST_F(Recognize, AnInstanceNormOverALengthThatVaries) {
  Value* y = Standardized(DynamicInput({-2, 5, -9}));
  EXPECT_EQ(Optimized(Add(Mul(y, Weights({5, 1})), Weights({1, 5, 1}))), "InstanceNormalization");
}

TEST_F(Recognize, AnInstanceNormTakesAComputedGainAndShift) {
  Value* y = Standardized(DynamicInput({1, 5, -3, -4}), {2, 3});
  EXPECT_EQ(Optimized(Add(Mul(Input({1, 5, 1, 1}), y), Input({5, 1, 1}))),
            "Reshape Mul Mul Reshape Add InstanceNormalization");
}

TEST_F(Recognize, AGainForEachImageOrPixelStaysOutsideAnInstanceNorm) {
  const auto norm = [&] {
    return Op("InstanceNormalization", {Input({2, 5, 5}), Weights({5}), Weights({5})});
  };
  Output(Mul(norm(), Input({2, 5, 1})));
  EXPECT_EQ(Optimized(Mul(norm(), Weights({5}))),
            "InstanceNormalization Mul InstanceNormalization Mul");
}

TEST_F(Recognize, ALayerNormOverChannels) {
  Value* y = Standardized(Input({2, 5, 3, 3}), {1});
  EXPECT_EQ(Optimized(Add(Mul(Weights({5, 1, 1}), y), Weights({5, 1, 1}))),
            "Transpose LayerNormalization Transpose");
}

TEST_F(Recognize, NoLayerNormWhoseMiddleIsRead) {
  Value* x = Input({3, 7});
  Value* centred = Sub(x, Mean(x));
  Output(centred);
  EXPECT_THAT(Optimized(Div(centred, Deviation(centred))), Not(HasSubstr("Normalization")));
  EXPECT_THAT(Declined("recognize-layer-norm"), HasSubstr("also an output"));
}

TEST_F(Recognize, NoLayerNormWithMeansAlongDifferentAxes) {
  Value* x = Input({4, 4});
  Value* centred = Sub(x, Mean(x, {0}));
  EXPECT_EQ(Optimized(Div(centred, Deviation(centred))), "ReduceMean Sub RMSNormalization");
}

TEST_F(Recognize, NoLayerNormOverScatteredAxes) {
  EXPECT_THAT(Optimized(Standardized(Input({2, 3, 4}), {0, 2})), Not(HasSubstr("Normalization")));
  EXPECT_THAT(Declined("recognize-layer-norm"), HasSubstr("not the last ones"));
}

TEST_F(Recognize, NoScaleThatVariesAcrossRows) {
  EXPECT_EQ(Optimized(Mul(Standardized(Input({4, 4})), Weights({4, 1}))), "LayerNormalization Mul");
  EXPECT_THAT(Declined("recognize-layer-norm"), HasSubstr("not normalized"));
}

TEST_F(Recognize, HuggingFacesRmsNorm) {
  Value* x = DynamicInput({-2, 7});
  EXPECT_EQ(Optimized(Mul(Weights({7}), Mul(x, Div(Scalar(1), Deviation(x))))), "RMSNormalization");
}

TEST_F(Recognize, NoRmsNormOfAnotherValue) {
  Value* x = Input({2, 7});
  EXPECT_THAT(Optimized(Div(x, Deviation(Input({2, 7})))), Not(HasSubstr("Normalization")));
  EXPECT_THAT(Declined("recognize-layer-norm"), HasSubstr("another value"));
}

TEST_F(Recognize, BatchNormAloneAndAfterAConvolution) {
  const auto normalized = [&](Value* x) {
    Value* y = Div(Sub(x, Weights({3, 1})), Op("Sqrt", {Weights({3, 1}, 0.5, 2)}));
    return Add(Mul(y, Weights({3, 1})), Weights({1, 3, 1}));
  };
  EXPECT_EQ(Optimized(normalized(Conv(normalized(Input({2, 3, 5})), 3))),
            "BatchNormalization Conv");
}

TEST_F(Recognize, NoBatchNormAlongAnotherAxis) {
  Value* y = Mul(Sub(Input({2, 3, 3}), Weights({3})), Weights({3, 1}));
  EXPECT_EQ(Optimized(Add(y, Weights({3, 1}))), "Sub Mul Add");
}

TEST_F(Recognize, NoBatchNormThatDividesByZero) {
  Value* y = Div(Sub(Input({2, 2}), Weights({2})), Fixed(Floats({2}, {1, 0})));
  EXPECT_EQ(Optimized(Add(y, Weights({2}))), "Sub Div Add");
  EXPECT_THAT(Declined("recognize-batch-norm"), HasSubstr("infinite"));
}

TEST_F(Recognize, GroupNormWithItsGainAndShift) {
  Value* y = Op("Reshape", {Input({2, 6, 4, 5}), Ints({0, 3, -1})});
  y = Op("Reshape",
         {Op("InstanceNormalization", {y, Weights({3}), Weights({3})}), Ints({2, 6, 4, 5})});
  EXPECT_EQ(Optimized(Add(Mul(y, Weights({6, 1, 1})), Weights({6, 1, 1}))), "GroupNormalization");
}

TEST_F(Recognize, NoGroupNormWhoseGroupsCutChannels) {
  Value* y = Op("Reshape", {Input({2, 6, 4, 5}), Ints({0, 4, -1})});
  y = Op("Reshape",
         {Op("InstanceNormalization", {y, Weights({4}), Weights({4})}), Ints({2, 6, 4, 5})});
  EXPECT_EQ(Optimized(y), "Reshape InstanceNormalization Reshape");
  EXPECT_THAT(Declined("recognize-group-norm"), HasSubstr("whole channels"));
}

TEST_F(Recognize, GeluWithItsFactorsInAnyOrder) {
  Output(ErfGelu(Wide()));
  Value* x = Wide();
  Output(Mul(Mul(Scalar(0.5), x), Add(Scalar(1), Op("Erf", {Mul(x, Scalar(M_SQRT1_2))}))));
  x = Mul(Wide(), Input({16}));
  Value* gate = Add(Mul(Op("Erf", {Div(x, Scalar(1.41421))}), Scalar(0.5)), Scalar(0.5));
  EXPECT_EQ(Optimized(Mul(x, gate)), "Gelu Gelu Mul Gelu");
}

TEST_F(Recognize, TanhGeluInBothDecompositions) {
  const auto gated = [&](Value* x, Value* inner) {
    return Mul(Mul(x, Scalar(0.5)), Add(Op("Tanh", {inner}), Scalar(1)));
  };
  Value* x = Wide();
  Output(gated(
      x, Mul(Add(x, Mul(Op("Pow", {x, Scalar(3)}), Scalar(0.044715))), Scalar(0.7978845608))));
  x = Wide();
  Value* factor = Add(Scalar(1), Mul(Mul(Scalar(0.044715), x), x));
  EXPECT_EQ(Optimized(gated(x, Mul(Mul(x, Scalar(0.7978845608)), factor))), "Gelu Gelu");
}

TEST_F(Recognize, NoGeluWithAnotherConstant) {
  EXPECT_EQ(Optimized(ErfGelu(Wide(), 1.4143)), "Div Erf Add Mul Mul");
  EXPECT_THAT(Declined("recognize-activation"), HasSubstr("not those of Gelu"));
}

TEST_F(Recognize, ATransformersFeedForwardBlock) {
  Value* x = DynamicInput({-2, -3, 4});
  Value* y = ErfGelu(Add(Weights({8}), Op("MatMul", {x, Weights({4, 8})})));
  y = Add(Add(Weights({4}), Op("MatMul", {y, Weights({8, 4})})), x);
  EXPECT_EQ(Optimized(Standardized(y)), "MatMul MatMul LayerNormalization");
}

TEST_F(Recognize, NormAndGeluAroundQuantizedWeights) {
  Value* stored = Fixed(random().Uniform({40, 40}, -127, 127, DataType::kI8));
  Value* weights = Op("DequantizeLinear", {stored, Scalar(0.002)});
  Value* y = ErfGelu(Op("MatMul", {Standardized(Input({3, 40})), weights}));
  EXPECT_THAT(Optimized(y), testing::AllOf(HasSubstr("LayerNormalization"), Not(HasSubstr("Erf"))));
}

TEST_F(Recognize, SiluAndSigmoid) {
  Value* x = Wide();
  Output(Mul(Op("Sigmoid", {x}), x));
  const auto denominator = [&](Value* v) { return Add(Scalar(1), Op("Exp", {Op("Neg", {v})})); };
  x = Wide();
  Output(Div(x, denominator(x)));
  EXPECT_EQ(Optimized(Div(Scalar(1), denominator(Wide()))), "Swish Swish Sigmoid");
}

TEST_F(Recognize, NoSiluOfAnotherValueOrSlope) {
  Value* x = Wide();
  Output(Mul(Op("Sigmoid", {x}), Wide()));
  EXPECT_EQ(Optimized(Mul(x, Op("Sigmoid", {Mul(x, Scalar(1.702))}))),
            "Sigmoid Mul Mul Sigmoid Mul");
  EXPECT_THAT(Declined("recognize-activation"), HasSubstr("not those of Swish"));
}

TEST_F(Recognize, HardSwish) {
  Value* x = Wide();
  Output(Div(Mul(x, Relu6(Add(x, Scalar(3)))), Scalar(6)));
  x = Wide();
  Output(Mul(Mul(Relu6(Add(x, Scalar(3))), Scalar(0.166667)), x));
  x = Wide();
  EXPECT_EQ(Optimized(Mul(x, Op("HardSigmoid", {x}, {{"alpha", 1.0F / 6}}))),
            "HardSwish HardSwish HardSwish");
}

TEST_F(Recognize, HardSigmoidButNoHardSwishWithKerasSlope) {
  Value* x = Wide();
  Value* line = Add(Mul(x, Scalar(0.2)), Scalar(0.5));
  EXPECT_EQ(Optimized(Mul(x, Op("Max", {Op("Min", {line, Scalar(1)}), Scalar(0)}))),
            "HardSigmoid Mul");
  EXPECT_THAT(Declined("recognize-activation"), HasSubstr("not those of HardSwish"));
}

TEST_F(Recognize, NoClipWithCrossedBounds) {
  EXPECT_EQ(Optimized(Op("Max", {Op("Min", {Wide(), Scalar(0)}), Scalar(1)})), "Min Max");
  EXPECT_THAT(Declined("recognize-activation"), HasSubstr("lower bound"));
}

TEST_F(Recognize, Softmax) {
  Value* x = DynamicInput({-2, -3, 4});
  Value* powers = Op("Exp", {Sub(x, Op("ReduceMax", {x, Ints({1})}))});
  Value* sum = Op("ReduceSum", {powers, Ints({-2})}, {{"keepdims", 0}});
  EXPECT_EQ(Optimized(Div(powers, Op("Unsqueeze", {sum, Ints({1})}))), "Softmax");
}

TEST_F(Recognize, NoSoftmaxWhoseSumLinesUpWithAnotherAxis) {
  Value* powers = Op("Exp", {Input({4, 4})});
  EXPECT_EQ(Optimized(Div(powers, Op("ReduceSum", {powers, Ints({1})}, {{"keepdims", 0}}))),
            "Exp ReduceSum Div");
}

TEST_F(Recognize, NoSoftmaxOverTwoAxes) {
  Value* powers = Op("Exp", {Input({2, 3, 4})});
  EXPECT_EQ(Optimized(Div(powers, Op("ReduceSum", {powers, Ints({0, 2})}))), "Exp ReduceSum Div");
  EXPECT_THAT(Declined("recognize-softmax"), HasSubstr("several axes"));
}

TEST_F(Recognize, SoftmaxKeepsAMaximumAlongAnotherAxis) {
  Value* x = Input({4, 4});
  EXPECT_EQ(Optimized(Op("Softmax", {Sub(x, Op("ReduceMax", {x, Ints({0})}))})),
            "ReduceMax Sub Softmax");
  EXPECT_THAT(Declined("recognize-softmax"), HasSubstr("other axes"));
}

}  // namespace
}  // namespace strop
