// DynamicQuantizedLSTM: the usual time steps, with a dot product for each row of the weights.
#include <algorithm>
#include <array>

#include "kernels/common/recurrent_steps.h"
#include "kernels/eigen/activation.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/quantized/ranges.h"

namespace strop {
namespace {

// A row is rounded onto the stack, and a longer one in parts. A part's sum fits an int32.
constexpr int64_t kLongestRoundedRow = 4096;

// Compilers know this loop as a dot product of int16. Flipping the sign bit of a signed weight adds
// the same to it as to its zero point.
int32_t DotWithBytes(const int16_t* x, const uint8_t* weights, uint8_t zero_point, uint8_t flip,
                     int count) {
  const auto zero = static_cast<uint8_t>(zero_point ^ flip);
  int32_t sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += x[i] * static_cast<int16_t>(static_cast<uint8_t>(weights[i] ^ flip) - zero);
  }
  return sum;
}

class EigenDynamicLstmPrimitives : public RecurrentPrimitives {
 public:
  void AccumulateGemm(const KernelCall& call, const GemmArgs& gemm) const override {
    const Operand& operand = call.input(gemm.weights);
    const int64_t columns = operand.dims[1];
    const int64_t depth = operand.dims[2];
    const int64_t first = gemm.direction * columns;
    const auto* weights = call.In<uint8_t>(gemm.weights);
    const auto* scales = call.In<float>(DynamicLstmParams::ScalesOf(gemm.weights));
    const auto* zero_points = call.In<uint8_t>(DynamicLstmParams::ScalesOf(gemm.weights) + 1);
    const uint8_t flip = operand.type == DataType::kI8 ? 0x80 : 0;
    const bool symmetric = call.params<DynamicLstmParams>().symmetric;
    std::array<int16_t, kLongestRoundedRow> rounded;
    for (int64_t row = 0; row < gemm.rows; ++row) {
      const float* x = gemm.x + row * gemm.x_stride;
      float* sums = gemm.sums + row * gemm.sums_stride;
      const auto range = RangeQuantization::Of({x, static_cast<size_t>(depth)}, symmetric);
      for (int64_t k = 0; k < depth; k += kLongestRoundedRow) {
        const auto count = static_cast<int>(std::min(kLongestRoundedRow, depth - k));
        CentreByRange(range, x + k, count, rounded.data());
        for (int64_t c = first; c < first + columns; ++c) {
          const int32_t sum =
              DotWithBytes(rounded.data(), weights + c * depth + k,
                           zero_points != nullptr ? zero_points[c] : 0, flip, count);
          sums[c - first] += static_cast<float>(sum) * (range.scale * scales[c]);
        }
      }
    }
  }

  void Activate(const Activation& activation, const float* x, float* y,
                int64_t count) const override {
    ApplyActivation(activation, x, y, count);
  }
};

absl::Status BindEigenDynamicLstm(const Problem& problem, Binder& binder) {
  static const EigenDynamicLstmPrimitives kPrimitives;
  BindRecurrence(problem, kPrimitives, binder);
  return absl::OkStatus();
}

}  // namespace

void AddEigenDynamicLstmKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kDynamicQuantizedLSTM,
                     .backend = Backend::kEigen,
                     .variant = "integer",
                     .types = {DataType::kF32},
                     .bind = BindEigenDynamicLstm});
}

}  // namespace strop
