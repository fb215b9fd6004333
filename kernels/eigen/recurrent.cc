// RNN, GRU and LSTM, on Eigen's GEMM and activations.
#include "schema/ops/recurrent.h"

#include "kernels/common/recurrent_steps.h"
#include "kernels/eigen/activation.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/gemm.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

// Fewer rows than this do not repay packing the weights, so each is a matrix-vector product.
constexpr int64_t kFewestRowsToPack = 4;

class EigenRecurrentPrimitives : public RecurrentPrimitives {
 public:
  void AccumulateGemm(const KernelCall& call, const GemmArgs& gemm) const override {
    const Dims& dims = call.input(gemm.weights).dims;
    const int64_t depth = dims[2];
    const int64_t hidden = call.input(Recurrence::kR).dims[2];
    const float* weights = call.In<float>(gemm.weights) +
                           (gemm.direction * dims[1] + gemm.first_gate * hidden) * depth;
    const int64_t at_once = gemm.rows < kFewestRowsToPack ? 1 : gemm.rows;
    for (int64_t row = 0; row < gemm.rows; row += at_once) {
      EigenGemm(at_once, gemm.gates * hidden, depth, 1,
                {gemm.x + row * gemm.x_stride, gemm.x_stride, 1}, {weights, 1, depth},
                gemm.sums + row * gemm.sums_stride, gemm.sums_stride);
    }
  }

  void Activate(const Activation& activation, const float* x, float* y,
                int64_t count) const override {
    ApplyActivation(activation, x, y, count);
  }
};

absl::Status BindEigenRecurrence(const Problem& problem, Binder& binder) {
  static const EigenRecurrentPrimitives kPrimitives;
  BindRecurrence(problem, kPrimitives, binder);
  return absl::OkStatus();
}

}  // namespace

void AddEigenRecurrentKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kRNN, op::kGRU, op::kLSTM}) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = {DataType::kF32},
                       .bind = BindEigenRecurrence});
  }
}

}  // namespace strop
