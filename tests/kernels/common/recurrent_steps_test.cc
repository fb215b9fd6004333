#include "kernels/common/recurrent_steps.h"

#include "kernels/evaluate.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

// Every activation is the identity, so that the steps' own arithmetic is easy to follow.
class LinearPrimitives : public RecurrentPrimitives {
 public:
  void AccumulateGemm(const KernelCall& call, const GemmArgs& gemm) const override {
    // The layers below have one input and one hidden unit, so each gate has one weight.
    const float* weights = call.In<float>(gemm.weights) +
                           gemm.direction * call.input(gemm.weights).dims[1] + gemm.first_gate;
    for (int64_t row = 0; row < gemm.rows; ++row) {
      for (int64_t gate = 0; gate < gemm.gates; ++gate) {
        gemm.sums[row * gemm.sums_stride + gate] += gemm.x[row * gemm.x_stride] * weights[gate];
      }
    }
  }

  void Activate(const Activation& /*activation*/, const float* x, float* y,
                int64_t count) const override {
    for (int64_t i = 0; i < count; ++i) y[i] = x[i];
  }
};

std::vector<Tensor> RunLinear(absl::string_view op, const OpInputs& inputs, const Attributes& attrs,
                              int output_count) {
  const KernelDef def{.bind = [](const Problem& problem, Binder& binder) {
    BindRecurrence(problem, binder.State<LinearPrimitives>(), binder);
    return absl::OkStatus();
  }};
  std::vector<Tensor> tensors;
  const Problem problem = ProblemOn(op, inputs, attrs, output_count);
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    tensors.push_back(inputs[i].value_or(Tensor()));
  }
  return Must(Evaluate(def, problem, tensors));
}

Tensor OneState(float value) { return Floats({1, 1, 1}, {value}); }

TEST(RecurrentSteps, RnnRunsBothWaysWithinEachSequencesLength) {
  // Forwards h = x + 10 h, and backwards h = 2 x + 100 h. The sequences are 1 2 3, and 4 5.
  const std::vector<Tensor> y =
      RunLinear("RNN",
                {Floats({3, 2, 1}, {1, 4, 2, 5, 3, 9}), Floats({2, 1, 1}, {1, 2}),
                 Floats({2, 1, 1}, {10, 100}), std::nullopt, TensorOf(DataType::kI32, {2}, {3, 2})},
                {{"hidden_size", 1}, {"direction", "bidirectional"}}, 2);
  EXPECT_TRUE(Near(y[0], Floats({3, 2, 2, 1}, {1, 4, 60402, 1008, 12, 45, 604, 10, 123, 0, 6, 0})));
  EXPECT_TRUE(Near(y[1], Floats({2, 2, 1}, {123, 45, 60402, 1008})));
}

TEST(RecurrentSteps, GruResetsBeforeOrAfterItsGemm) {
  // With x = 1 and h = 2: z = 1 + 2 * 1 = 3, and r = 2 + 2 * 1 = 4.
  const auto step = [](int linear_before_reset) {
    return RunLinear("GRU",
                     {OneState(1), Floats({1, 3, 1}, {1, 2, 3}), Floats({1, 3, 1}, {1, 1, 5}),
                      Floats({1, 6}, {0, 0, 1, 0, 0, 7}), std::nullopt, OneState(2)},
                     {{"hidden_size", 1}, {"linear_before_reset", linear_before_reset}}, 2)[1];
  };
  // The candidate is 3 + (4 * 2) * 5 + 7 + 1 = 51, and h = (1 - 3) * 51 + 3 * 2.
  EXPECT_TRUE(Near(step(0), OneState(-96)));
  // The candidate is 3 + 4 * (2 * 5 + 7) + 1 = 72.
  EXPECT_TRUE(Near(step(1), OneState(-138)));
}

TEST(RecurrentSteps, LstmHasPeepholesAndClipping) {
  // With x = 1 and h = 1, the gates' sums are i = 2, o = 3, f = 4 and c = 5. The cell holds 10.
  const auto step = [](const Attributes& attrs, const std::optional<Tensor>& peepholes) {
    const std::vector<Tensor> y =
        RunLinear("LSTM",
                  {OneState(1), Floats({1, 4, 1}, {1, 2, 3, 4}), Floats({1, 4, 1}, {1, 1, 1, 1}),
                   std::nullopt, std::nullopt, OneState(1), OneState(10), peepholes},
                  attrs, 3);
    return std::pair(*y[1].data<float>(), *y[2].data<float>());
  };
  // The cell becomes 4 * 10 + 2 * 5, and h is 3 times that.
  EXPECT_EQ(step({{"hidden_size", 1}}, std::nullopt), std::pair(150.0F, 50.0F));
  // i = 2 + 1 * 10 and f = 4 + 3 * 10 see the old cell, and o = 3 + 2 * 400 the new one.
  EXPECT_EQ(step({{"hidden_size", 1}}, Floats({1, 3}, {1, 2, 3})), std::pair(321200.0F, 400.0F));
  // f = 1 - i.
  EXPECT_EQ(step({{"hidden_size", 1}, {"input_forget", 1}}, std::nullopt), std::pair(0.0F, 0.0F));
  // f and c are clipped to 3.
  EXPECT_EQ(step({{"hidden_size", 1}, {"clip", 3.0F}}, std::nullopt), std::pair(108.0F, 36.0F));
}

}  // namespace
}  // namespace strop
