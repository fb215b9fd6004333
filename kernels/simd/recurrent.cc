// RNN, GRU and LSTM, with packed weights and the GEMM microkernel.
#include "schema/ops/recurrent.h"

#include <array>

#include "kernels/common/recurrent_steps.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"

namespace strop::simd {
namespace {

// The packed weights of some adjacent gates of W or R. Each direction is packed as a group.
class PackedGates {
 public:
  PackedGates(const MicrokernelTable& ukernels, const Operand& weights, int64_t first_column,
              int64_t columns, WeightCache& cache)
      : packing_(PackingOf(ukernels, weights.dims, first_column, columns)),
        packed_(packing_.PackConstant(weights.constant, {}, cache)),
        group_bytes_(packing_.PanelOffset(1, 0)) {}

  void AddTo(PackedParts& parts) const { parts.Add(packing_, packed_); }

  void AccumulateGemm(const MicrokernelTable& ukernels,
                      const RecurrentPrimitives::GemmArgs& gemm) const {
    const Panels& panels = packing_.panels;
    const int64_t depth = packing_.segment_length;
    const char* weights =
        reinterpret_cast<const char*>(packed_.data()) + gemm.direction * group_bytes_;
    GemmBlock block = DenseGemmBlock(gemm.x, gemm.x_stride, gemm.rows, depth, gemm.sums_stride);
    const auto multiply = ukernels.gemm_f32.run;
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      block.weights = weights + 4 * depth * panels.First(panel);
      block.columns = panels.Columns(panel);
      block.epilogue.output = reinterpret_cast<char*>(gemm.sums + panels.First(panel));
      block.epilogue.residual = block.epilogue.output;
      multiply(block);
    }
  }

 private:
  static WeightPacking PackingOf(const MicrokernelTable& ukernels, const Dims& dims,
                                 int64_t first_column, int64_t columns) {
    const int64_t depth = dims[2];
    return {.gemm_type = GemmType::kF32,
            .panels = Panels(ukernels, GemmType::kF32, columns),
            .groups = dims[0],
            .steps = {first_column * depth, dims[1] * depth, depth, {0, 0, 0, 1}},
            .row_sizes = {1, 1, 1, depth},
            .segment_length = depth};
  }

  WeightPacking packing_;
  Bytes packed_;
  int64_t group_bytes_;
};

class SimdRecurrentPrimitives : public RecurrentPrimitives {
 public:
  SimdRecurrentPrimitives(const Problem& problem, const Target& target, WeightCache& cache)
      : ukernels_(WidestMicrokernels(target)) {
    const Recurrence layer = Recurrence::Of(problem);
    PackedParts w;
    PackedParts r;
    const auto pack = [&](Recurrence::Input input, int64_t first_gate, int64_t gates) {
      parts_
          .emplace_back(ukernels_, problem.input(input), first_gate * layer.hidden,
                        gates * layer.hidden, cache)
          .AddTo(input == Recurrence::kW ? w : r);
    };
    const bool is_gru = layer.cell == Recurrence::Cell::kGru;
    pack(Recurrence::kW, 0, layer.gates);
    pack(Recurrence::kR, 0, is_gru ? 2 : layer.gates);
    if (is_gru) pack(Recurrence::kR, 2, 1);
    w.OfferFor(problem.input(Recurrence::kW).constant, {}, cache);
    r.OfferFor(problem.input(Recurrence::kR).constant, {}, cache);
  }

  void AccumulateGemm(const KernelCall& /*call*/, const GemmArgs& gemm) const override {
    parts_[gemm.weights == Recurrence::kW ? 0
           : gemm.first_gate == 0         ? 1
                                          : 2]
        .AccumulateGemm(ukernels_, gemm);
  }

  void Activate(const Activation& activation, const float* x, float* y,
                int64_t count) const override {
    ukernels_.activate(ArgsOf(activation), x, y, count);
  }

 private:
  const MicrokernelTable& ukernels_;
  std::vector<PackedGates> parts_;
};

absl::StatusOr<double> EstimateRecurrence(const Problem& problem, const Target& target) {
  if (!problem.input(Recurrence::kW).constant || !problem.input(Recurrence::kR).constant) {
    return Unsupported("the weights are not constant");
  }
  return UsualSeconds(problem, Backend::kSimd, target);
}

absl::StatusOr<CompiledKernel> CompileVectorRecurrence(const Problem& problem, const Target& target,
                                                       WeightCache& cache) {
  return CompiledKernel{.data = std::make_shared<SimdRecurrentPrimitives>(problem, target, cache),
                        .packed_inputs = 1U << Recurrence::kW | 1U << Recurrence::kR};
}

absl::Status BindVectorRecurrence(const Problem& problem, Binder& binder) {
  BindRecurrence(problem, binder.compiled<SimdRecurrentPrimitives>(), binder);
  return absl::OkStatus();
}

}  // namespace

void AddRecurrentKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kRNN, op::kGRU, op::kLSTM}) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .estimate = EstimateRecurrence,
                       .compile = CompileVectorRecurrence,
                       .bind = BindVectorRecurrence});
  }
}

}  // namespace strop::simd
