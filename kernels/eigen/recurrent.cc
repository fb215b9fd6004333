// RNN, GRU and LSTM, on Eigen's products and activations.
#include "kernels/common/recurrent_steps.h"
#include "kernels/eigen/activation.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/gemm.h"

namespace strop {
namespace {

// Fewer rows than this do not repay packing the weights, so each is a matrix-vector product.
constexpr int64_t kFewestRowsToPack = 4;

class EigenRecurrentLoops : public RecurrentLoops {
 public:
  explicit EigenRecurrentLoops(int64_t hidden) : hidden_(hidden) {}

  void AddProduct(const KernelCall& call, const Product& product) const override {
    const Dims& dims = call.input(product.weights).dims;
    const int64_t depth = dims[2];
    const float* weights = call.In<float>(product.weights) +
                           (product.direction * dims[1] + product.first_gate * hidden_) * depth;
    const int64_t at_once = product.rows < kFewestRowsToPack ? 1 : product.rows;
    for (int64_t row = 0; row < product.rows; row += at_once) {
      AddMatrixProduct(at_once, product.gates * hidden_, depth, 1,
                       {product.x + row * product.x_stride, product.x_stride, 1},
                       {weights, 1, depth}, product.sums + row * product.sums_stride,
                       product.sums_stride);
    }
  }

  void Activate(const Activation& activation, const float* x, float* y,
                int64_t count) const override {
    ApplyActivation(activation, x, y, count);
  }

 private:
  int64_t hidden_;
};

absl::StatusOr<Kernel> PrepareEigenRecurrence(const Problem& problem, WeightCache& /*weights*/) {
  const Recurrence layer = Recurrence::Of(problem);
  return RecurrentKernel(layer, std::make_shared<EigenRecurrentLoops>(layer.hidden));
}

}  // namespace

void AddEigenRecurrentKernels(KernelList& kernels) {
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = {DataType::kF32},
                       .prepare = PrepareEigenRecurrence});
  }
}

}  // namespace strop
