// Reductions, and the normalizations that are built on them.
#include "tests/kernels/math/checks.h"

namespace strop {
namespace {

using enum DataType;

Tensor TwoByThree() { return Floats({2, 3}, {1, -2, 2, 0, 3, 4}); }

TEST(Reduce, GivesKnownValues) {
  const auto along_rows = [](const char* op, const std::vector<float>& expected) {
    return Computes(op, {TwoByThree(), Tensor::OfInts({-1})}, Floats({2, 1}, expected));
  };
  EXPECT_TRUE(along_rows("ReduceSum", {1, 7}));
  EXPECT_TRUE(along_rows("ReduceMean", {1.0 / 3, 7.0 / 3}));
  EXPECT_TRUE(along_rows("ReduceMax", {2, 4}));
  EXPECT_TRUE(along_rows("ReduceMin", {-2, 0}));
  EXPECT_TRUE(along_rows("ReduceProd", {-4, 0}));
  EXPECT_TRUE(along_rows("ReduceL1", {5, 7}));
  EXPECT_TRUE(along_rows("ReduceL2", {3, 5}));
  EXPECT_TRUE(along_rows("ReduceSumSquare", {9, 25}));
  EXPECT_TRUE(along_rows("ReduceLogSum", {0, 1.9459101}));
  EXPECT_TRUE(along_rows("ReduceLogSumExp", {2.3265626, 4.3265626}));
}

TEST(Reduce, TakesAnyAxes) {
  const Tensor cube = Floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Attributes drop = {{"keepdims", 0}};
  EXPECT_TRUE(Computes("ReduceSum", {cube, Tensor::OfInts({2, 0})}, FloatList({14, 22}), drop));
  EXPECT_TRUE(Computes("ReduceSum", {cube}, Floats({1, 1, 1}, {36})));
  EXPECT_TRUE(Computes("ReduceSum", {cube, Tensor::OfInts({})}, Floats({}, {36}), drop));
  EXPECT_TRUE(Computes("ReduceSum", {Floats({}, {5})}, Floats({}, {5})));
  EXPECT_TRUE(FailsWith(RunOp("ReduceSum", {cube, Tensor::OfInts({3})}), "out of range"));
  EXPECT_TRUE(FailsWith(RunOp("ReduceSum", {cube, Tensor::OfInts({2, -1})}), "twice"));
  EXPECT_TRUE(FailsWith(RunOp("ReduceSum", {cube, Int64s({1, 1}, {0})}), "a list"));
}

TEST(Reduce, AlongNoAxesStillAppliesItsFunction) {
  const Attributes noop = {{"noop_with_empty_axes", 1}};
  EXPECT_TRUE(Computes("ReduceSum", {TwoByThree()}, TwoByThree(), noop));
  EXPECT_TRUE(Computes("ReduceSumSquare", {FloatList({-2, 3})}, FloatList({4, 9}), noop));
}

TEST(Reduce, OfNothingIsTheIdentity) {
  const auto of_nothing = [](const char* op, DataType type, double expected) {
    return Computes(op, {Tensor::Zeros(type, {0})}, ListOf(type, {expected}));
  };
  EXPECT_TRUE(of_nothing("ReduceSum", kF32, 0));
  EXPECT_TRUE(of_nothing("ReduceProd", kF32, 1));
  EXPECT_TRUE(of_nothing("ReduceMean", kF32, kNaN));
  EXPECT_TRUE(of_nothing("ReduceLogSumExp", kF32, -kInf));
  EXPECT_TRUE(of_nothing("ReduceMax", kF32, -kInf));
  EXPECT_TRUE(of_nothing("ReduceMax", kI8, -128));
  EXPECT_TRUE(of_nothing("ReduceMax", kBool, 0));
  EXPECT_TRUE(of_nothing("ReduceMin", kI32, 2147483647));
  EXPECT_TRUE(of_nothing("ReduceMin", kU16, 65535));
  EXPECT_TRUE(of_nothing("ReduceMin", kBool, 1));
  EXPECT_TRUE(FailsWith(RunOp("ReduceMean", {Tensor::OfInts({})}), "no integers"));
}

TEST(Reduce, HandlesSpecialValuesAndOtherTypes) {
  EXPECT_TRUE(Computes("ReduceMax", {FloatList({1, kNaN, 2})}, FloatList({kNaN})));
  EXPECT_TRUE(Computes("ReduceMin", {FloatList({1, kNaN, 0})}, FloatList({kNaN})));
  EXPECT_TRUE(Computes("ReduceLogSumExp", {FloatList({1000, 1000})}, FloatList({1000.6931})));
  EXPECT_TRUE(Computes("ReduceLogSumExp", {FloatList({1, kInf})}, FloatList({kInf})));
  EXPECT_TRUE(Computes("ReduceMax", {ListOf(kBool, {0, 1})}, ListOf(kBool, {1})));
  EXPECT_TRUE(Computes("ReduceMin", {ListOf(kBool, {0, 1})}, ListOf(kBool, {0})));
  EXPECT_TRUE(Computes("ReduceMean", {ListOf(kI32, {-3, -4})}, ListOf(kI32, {-3})));
  EXPECT_TRUE(Computes("ReduceProd", {ListOf(kI64, {0x1p62, 4})}, ListOf(kI64, {0})));
}

TEST(ArgMax, PicksTheFirstOrLastOfEquals) {
  const Tensor x = Floats({2, 3}, {5, 1, 5, 2, 2, kNaN});
  EXPECT_TRUE(Computes("ArgMax", {x}, Int64s({1, 3}, {0, 1, 1})));
  EXPECT_TRUE(Computes("ArgMax", {x}, Int64s({2}, {0, 2}), {{"axis", 1}, {"keepdims", 0}}));
  EXPECT_TRUE(
      Computes("ArgMax", {x}, Int64s({2, 1}, {2, 2}), {{"axis", -1}, {"select_last_index", 1}}));
  EXPECT_TRUE(Computes("ArgMin", {ListOf(kI8, {3, -1, -1})}, Int64s({1}, {1})));
  EXPECT_TRUE(FailsWith(RunOp("ArgMin", {Floats({0, 2}, {})}), "is empty"));
  EXPECT_TRUE(Computes("ArgMin", {Floats({2, 0}, {})}, Int64s({1, 0}, {})));
}

TEST(CumSum, RunsInEitherDirection) {
  const OpInputs list = {FloatList({1, 2, 3}), Int64s({}, {0})};
  EXPECT_TRUE(Computes("CumSum", list, FloatList({1, 3, 6})));
  EXPECT_TRUE(Computes("CumSum", list, FloatList({0, 1, 3}), {{"exclusive", 1}}));
  EXPECT_TRUE(Computes("CumSum", list, FloatList({6, 5, 3}), {{"reverse", 1}}));
  EXPECT_TRUE(Computes("CumSum", list, FloatList({5, 3, 0}), {{"exclusive", 1}, {"reverse", 1}}));
  EXPECT_TRUE(
      Computes("CumSum", {TwoByThree(), ListOf(kI32, {-2})}, Floats({2, 3}, {1, -2, 2, 1, 1, 6})));
  EXPECT_TRUE(FailsWith(RunOp("CumSum", {list[0], Int64s({}, {1})}), "out of range"));
  EXPECT_TRUE(FailsWith(RunOp("CumSum", {list[0], Tensor::OfInts({})}), "one number"));
}

TEST(Softmax, WorksAlongOneAxis) {
  const Tensor x = Floats({2, 2}, {0, 1.0986123, 10000, -kInf});
  EXPECT_TRUE(Computes("Softmax", {x}, Floats({2, 2}, {0.25, 0.75, 1, 0})));
  EXPECT_TRUE(Computes("Softmax", {x}, Floats({2, 2}, {0, 1, 1, 0}), {{"axis", 0}}));
  EXPECT_TRUE(Computes("LogSoftmax", {x}, Floats({2, 2}, {-1.3862944, -0.2876821, 0, -kInf})));
  EXPECT_TRUE(Computes("Hardmax", {FloatList({1, 3, 3})}, FloatList({0, 1, 0})));
  EXPECT_TRUE(FailsWith(RunOp("Softmax", {x}, {{"axis", 2}}), "out of range"));
}

TEST(BatchNormalization, UsesStoredStatistics) {
  OpInputs inputs = {Floats({1, 2, 2}, {1, 3, 10, 13}), FloatList({2, 1}), FloatList({0, 5}),
                     FloatList({1, 10}), FloatList({3, 8})};
  EXPECT_TRUE(
      Computes("BatchNormalization", inputs, Floats({1, 2, 2}, {0, 2, 5, 6}), {{"epsilon", 1.0F}}));
  inputs[4] = FloatList({1});
  EXPECT_TRUE(FailsWith(RunOp("BatchNormalization", inputs), "the variance has the shape 1"));
  inputs[3] = inputs[4] = Tensor::OfInts({1, 1});
  EXPECT_TRUE(FailsWith(RunOp("BatchNormalization", inputs), "the mean is int64"));
}

TEST(GroupNormalization, SharesStatisticsButNotScales) {
  const OpInputs inputs = {Floats({1, 2, 2}, {-7, -1, 1, 7}), FloatList({5, 10}),
                           FloatList({0, 1})};
  EXPECT_TRUE(Computes("GroupNormalization", inputs, Floats({1, 2, 2}, {-7, -1, 3, 15}),
                       {{"num_groups", 1}, {"epsilon", 0.0F}}));
  EXPECT_TRUE(Computes("InstanceNormalization", inputs, Floats({1, 2, 2}, {-5, 5, -9, 11}),
                       {{"epsilon", 0.0F}}));
  for (const int64_t groups : {0, 3}) {
    EXPECT_TRUE(FailsWith(RunOp("GroupNormalization", inputs, {{"num_groups", groups}}), "groups"));
  }
  EXPECT_TRUE(FailsWith(RunOp("InstanceNormalization", {inputs[1], inputs[1], inputs[2]}),
                        "no channel axis"));
}

TEST(LayerNormalization, GivesItsStatisticsInTheStashType) {
  const std::vector<Tensor> outputs = Must(RunOpWithOutputs(
      3, "LayerNormalization",
      {TensorOf(kF64, {2, 2}, {1, 5, 0, 8}), ListOf(kF64, {1, 2}), ListOf(kF64, {10})},
      {{"epsilon", 0.0F}}));
  EXPECT_TRUE(Near(outputs[0], TensorOf(kF64, {2, 2}, {9, 12, 9, 12})));
  EXPECT_TRUE(Near(outputs[1], Floats({2, 1}, {3, 4})));
  EXPECT_TRUE(Near(outputs[2], Floats({2, 1}, {0.5, 0.25})));
  EXPECT_TRUE(
      FailsWith(RunOp("LayerNormalization", {TwoByThree(), FloatList({1, 2})}), "the scale"));
}

TEST(LayerNormalization, OfEmptyRowsHasNoMean) {
  const std::vector<Tensor> outputs =
      Must(RunOpWithOutputs(2, "LayerNormalization", {Floats({1, 0}, {}), FloatList({})}));
  EXPECT_TRUE(Near(outputs[1], Floats({1, 1}, {kNaN})));
}

TEST(RMSNormalization, CoversAllAxesFromTheGivenOne) {
  EXPECT_TRUE(Computes("RMSNormalization", {Floats({2, 2}, {1, 7, 5, 5}), FloatList({5, 10})},
                       Floats({2, 2}, {1, 14, 5, 10}), {{"axis", 0}, {"epsilon", 0.0F}}));
}

TEST(Lrn, PutsTheLongerHalfOfAnEvenWindowLast) {
  const Tensor x = Floats({1, 3, 1}, {1, 2, 3});
  EXPECT_TRUE(Computes("LRN", {x}, Floats({1, 3, 1}, {1.0 / 6, 2.0 / 14, 0.3}),
                       {{"size", 2}, {"alpha", 2.0F}, {"beta", 1.0F}}));
  EXPECT_TRUE(Computes("LRN", {x}, x, {{"size", std::numeric_limits<int64_t>::max()}}));
  EXPECT_TRUE(FailsWith(RunOp("LRN", {x}, {{"size", 0}}), "below 1"));
}

TEST(LpNormalization, LeavesZerosAlone) {
  const Tensor x = Floats({2, 2}, {3, -4, 0, 0});
  EXPECT_TRUE(Computes("LpNormalization", {x}, Floats({2, 2}, {0.6, -0.8, 0, 0})));
  EXPECT_TRUE(
      Computes("LpNormalization", {x}, Floats({2, 2}, {3.0 / 7, -4.0 / 7, 0, 0}), {{"p", 1}}));
  EXPECT_TRUE(FailsWith(RunOp("LpNormalization", {x}, {{"p", 3}}), "not 1 or 2"));
}

}  // namespace
}  // namespace strop
