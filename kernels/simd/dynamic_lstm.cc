// DynamicQuantizedLSTM: the usual time steps, with DynamicGemm for their products.
#include <array>

#include "kernels/common/recurrent_steps.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dynamic_gemm.h"
#include "kernels/simd/dynamic_ranges.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// Rows are quantized onto the stack, as many at a time as fit in this.
constexpr int64_t kQuantizedRowBytes = 16 << 10;

// W or R. Each direction is packed as a group.
struct ByteGates {
  ByteGates(const MicrokernelTable& ukernels, const Problem& problem, Recurrence::Input input,
            WeightCache& cache)
      : gemm(GemmFor(ukernels, problem.input(input).dims)),
        packed(gemm.PackConstant(problem.input(input).constant,
                                 LoadIfPresent(problem, DynamicLstmParams::ScalesOf(input) + 1),
                                 cache)) {}

  static DynamicGemm GemmFor(const MicrokernelTable& ukernels, const Dims& dims) {
    const int64_t depth = dims[2];
    return {ukernels,         dims[0], dims[1], {0, dims[1] * depth, depth, {0, 0, 0, 1}},
            {1, 1, 1, depth}, depth};
  }

  DynamicGemm gemm;
  Bytes packed;
};

class DynamicLstmPrimitives : public RecurrentPrimitives {
 public:
  DynamicLstmPrimitives(const Problem& problem, const Target& target, WeightCache& cache)
      : ukernels_(WidestMicrokernels(target)),
        symmetric_(problem.params.Get<DynamicLstmParams>().symmetric),
        w_(ukernels_, problem, Recurrence::kW, cache),
        r_(ukernels_, problem, Recurrence::kR, cache) {}

  void AccumulateGemm(const KernelCall& call, const GemmArgs& args) const override {
    static constexpr int64_t kWholeRow = 0;
    const auto& [gemm, packed] = args.weights == Recurrence::kW ? w_ : r_;
    const Panels& panels = gemm.packing().panels;
    const int64_t depth = gemm.packing().segment_length;
    const int64_t most = std::min(gemm.most_rows(), kQuantizedRowBytes / depth);
    const float* scales =
        call.In<float>(DynamicLstmParams::ScalesOf(args.weights)) + args.direction * panels.columns;
    // The last k-group may reach past the last row.
    std::array<char, kQuantizedRowBytes + 8> bytes;
    std::array<RowQuantization, DynamicGemm::kMostRows> quantization;
    for (int64_t first = 0; first < args.rows; first += most) {
      const int64_t count = std::min(most, args.rows - first);
      for (int64_t row = 0; row < count; ++row) {
        const float* x = args.x + (first + row) * args.x_stride;
        const auto [low, high] = ukernels_.dynamic.range(x, depth);
        const RangeQuantization range = RangeQuantization::Of(low, high, symmetric_);
        QuantizeByRange(ukernels_, range, gemm.has_signed_input(), x, &bytes[row * depth], depth);
        quantization[row] = gemm.RowQuantizedBy(range);
      }
      float* sums = args.sums + first * args.sums_stride;
      gemm.Multiply(packed.data(), args.direction,
                    {bytes.data(), {depth}, count, count, &kWholeRow, quantization.data()},
                    {{scales, 1}, nullptr, sums, sums, args.sums_stride, FloatEpilogueOf({})}, 0,
                    panels.count);
    }
  }

  void Activate(const Activation& activation, const float* x, float* y,
                int64_t count) const override {
    ukernels_.activate(ArgsOf(activation), x, y, count);
  }

 private:
  const MicrokernelTable& ukernels_;
  bool symmetric_;
  ByteGates w_;
  ByteGates r_;
};

absl::StatusOr<double> EstimateDynamicLstm(const Problem& problem, const Target& target) {
  for (const Recurrence::Input weights : {Recurrence::kW, Recurrence::kR}) {
    if (IsVariable(problem, weights) ||
        IsVariable(problem, DynamicLstmParams::ScalesOf(weights) + 1)) {
      return Unsupported("the weights are not constant");
    }
    if (problem.input(weights).dims[2] > kQuantizedRowBytes) {
      return Unsupported("the rows are too long");
    }
  }
  return UsualSeconds(problem, Backend::kSimd, target);
}

absl::StatusOr<CompiledKernel> CompileDynamicLstm(const Problem& problem, const Target& target,
                                                  WeightCache& cache) {
  return CompiledKernel{.data = std::make_shared<DynamicLstmPrimitives>(problem, target, cache),
                        .packed_inputs = 1U << Recurrence::kW | 1U << Recurrence::kR};
}

absl::Status BindDynamicLstm(const Problem& problem, Binder& binder) {
  BindRecurrence(problem, binder.compiled<DynamicLstmPrimitives>(), binder);
  return absl::OkStatus();
}

}  // namespace

void AddDynamicLstmKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kDynamicQuantizedLSTM,
                     .types = {DataType::kF32},
                     .estimate = EstimateDynamicLstm,
                     .compile = CompileDynamicLstm,
                     .bind = BindDynamicLstm});
}

}  // namespace strop::simd
