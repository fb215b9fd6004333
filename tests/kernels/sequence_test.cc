// The recurrent operators, on values worked out by hand.
#include <cmath>

#include "schema/ops/builder.h"
#include "schema/ops/ops.h"
#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

using Names = std::vector<std::string>;

// With Affine, W = 1 and R = 10, each output lists the inputs so far as its digits.
absl::StatusOr<std::vector<Tensor>> RunDigits(const Tensor& x, Attributes attrs,
                                              const std::optional<Tensor>& lengths = {}) {
  attrs.Set("direction", std::string("bidirectional"));
  attrs.Set("activations", Names{"Affine", "affine"});
  return RunOpWithOutputs(
      2, "RNN", {x, Floats({2, 1, 1}, {1, 1}), Floats({2, 1, 1}, {10, 10}), std::nullopt, lengths},
      attrs);
}

TEST(Recurrent, WalksBothWaysWithinEachLength) {
  const std::vector<Tensor> outputs = Must(
      RunDigits(Counting({3, 3, 1}), {{"layout", 1}}, TensorOf(DataType::kI32, {3}, {3, 2, 0})));
  EXPECT_TRUE(Near(outputs[0], Floats({3, 3, 2, 1}, {1, 321, 12, 32, 123, 3,  //
                                                     4, 54, 45, 5, 0, 0,      //
                                                     0, 0, 0, 0, 0, 0})));
  EXPECT_TRUE(Near(outputs[1], Floats({3, 2, 1}, {123, 321, 45, 54, 0, 0})));
}

TEST(Recurrent, PutsTimeFirstByDefault) {
  const std::vector<Tensor> outputs = Must(RunDigits(Counting({2, 2, 1}), {}));
  EXPECT_TRUE(Near(outputs[0], Floats({2, 2, 2, 1}, {1, 2, 31, 42, 13, 24, 3, 4})));
  EXPECT_TRUE(Near(outputs[1], Floats({2, 2, 1}, {13, 24, 31, 42})));
}

TEST(Recurrent, GruResetsBeforeOrAfterTheGemm) {
  // z = 0.25 and r = 0.5; the candidate is 3 + (0.5 * 2) * 4 + 8, or 3 + 0.5 * (2 * 4 + 8).
  const auto run = [](bool linear_before_reset) {
    return RunOp(
        "GRU",
        {Counting({1, 1, 1}), Floats({1, 3, 1}, {0.25, 0.5, 3}), Floats({1, 3, 1}, {0, 0, 4}),
         Floats({1, 6}, {0, 0, 0, 0, 0, 8}), std::nullopt, Floats({1, 1, 1}, {2})},
        {{"activations", Names{"Relu", "Relu"}}, {"linear_before_reset", linear_before_reset}});
  };
  EXPECT_TRUE(Gives(run(false), Floats({1, 1, 1, 1}, {0.75 * 15 + 0.5})));
  EXPECT_TRUE(Gives(run(true), Floats({1, 1, 1, 1}, {0.75 * 11 + 0.5})));
}

TEST(Recurrent, LstmHasPeepholesClipsAndCoupledGates) {
  // Before the peepholes i = 1, o = 2, f = 3 and the candidate is 4. The cell starts at 5.
  const auto gives = [](Attributes attrs, const std::optional<Tensor>& peepholes, float h,
                        float c) {
    attrs.Set("activations", Names(3, "Affine"));
    const std::vector<Tensor> outputs = Must(RunOpWithOutputs(
        3, "LSTM",
        {Counting({1, 1, 1}), Counting({1, 4, 1}), Counting({1, 4, 1}), std::nullopt, std::nullopt,
         std::nullopt, Floats({1, 1, 1}, {5}), peepholes},
        attrs));
    EXPECT_TRUE(Near(outputs[1], Floats({1, 1, 1}, {h})));
    EXPECT_TRUE(Near(outputs[2], Floats({1, 1, 1}, {c})));
  };
  gives({}, {}, 38, 19);
  gives({}, Floats({1, 3}, {1, 0.5, 2}), 46.5 * 89, 13 * 5 + 6 * 4);
  gives({{"cell_clip", 7.0F}}, {}, 14, 7);
  gives({{"clip", 2.0F}}, {}, 24, 12);
  gives({{"input_forget", 1}}, {}, 8, 4);
}

TEST(Recurrent, HandsParametersToTheActivationsThatTakeThem) {
  // i = o = 0.5 whatever comes in, the candidate is 3 * 4 + 1, and h is 2 * c.
  EXPECT_TRUE(Gives(
      RunOp("LSTM", {Counting({1, 1, 1}), Floats({1, 4, 1}, {0, 0, 0, 4}), Counting({1, 4, 1})},
            {{"activations", Names{"Sigmoid", "Affine", "Affine"}},
             {"activation_alpha", std::vector<float>{3, 2}},
             {"activation_beta", std::vector<float>{1, 0}}}),
      Floats({1, 1, 1, 1}, {6.5})));
}

TEST(Recurrent, RefusesWhatDoesNotFit) {
  const Tensor x = Counting({2, 1, 1});
  const Tensor w = Counting({1, 1, 1});
  EXPECT_TRUE(FailsWith(RunOp("GRU", {x, w, w}), "W has the shape 1x1x1, not 1x3x1"));
  EXPECT_TRUE(FailsWith(RunOp("RNN", {x, w, w}, {{"hidden_size", 2}}), "W has the shape"));
  EXPECT_TRUE(FailsWith(RunOp("RNN", {x, w, w}, {{"activations", Names{"Gelu"}}}), "'Gelu'"));
  EXPECT_TRUE(FailsWith(RunOp("GRU", {x, w, w}, {{"activations", Names{"Tanh"}}}), "needs 2"));
  EXPECT_TRUE(FailsWith(RunDigits(x, {}, TensorOf(DataType::kI32, {1}, {3})), "holds 3"));
}

TEST(Recurrent, KeepsSymbolicSizes) {
  Graph graph;
  Builder builder(graph);
  Value* x = Must(graph.AddInput("x", {DataType::kF32, Shape{Dim::Unknown(), Dim::Unknown(), 2}}));
  const Shape& sizes = *x->type.shape;
  Value* y = builder.Add(op::kRNN, {x, builder.AddConstant(Counting({1, 3, 2})),
                                    builder.AddConstant(Counting({1, 3, 3}))});
  EXPECT_TRUE(y->type.shape == (Shape{sizes[0], 1, sizes[1], 3}));
  Value* mixed = builder.Add(op::kAttention, {x, x, x});
  EXPECT_TRUE(mixed->type.shape == sizes);
}

}  // namespace
}  // namespace strop
