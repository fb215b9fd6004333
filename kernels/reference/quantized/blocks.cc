// BlockMatMul and BlockDequantize.
#include "kernels/common/block_weights.h"
#include "kernels/core/binder.h"
#include "kernels/reference/quantized/quantized.h"

namespace strop {
namespace {

// Each worker has scratch memory for a row of x and a row of the weights.
void MultiplyBlockRows(const KernelCall& call, Region rows) {
  const auto& params = call.params<BlockMatMulParams>();
  const int64_t depth = params.format.depth;
  const int64_t columns = call.output().dims.back();
  float* rounded = reinterpret_cast<float*>(call.scratch) + 2 * depth * rows.worker;
  float* weights = rounded + depth;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* x = call.In<float>() + row * depth;
    if (params.input_quantization != InputQuantization::kNone) {
      RoundBlockInput(params, x, rounded);
      x = rounded;
    }
    for (int64_t column = 0; column < columns; ++column) {
      DequantizeBlockRow(call, column, 0, depth, weights);
      const int64_t place = row * columns + column;
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += static_cast<double>(x[k]) * weights[k];
      if (call.has_input(kBiasInput)) sum += call.In<float>(kBiasInput)[column];
      if (call.has_input(kResidualInput)) sum += call.In<float>(kResidualInput)[place];
      call.Out<float>()[place] = static_cast<float>(params.activation.Apply(sum));
    }
  }
}

absl::Status BindReferenceBlockMatMul(const Problem& problem, Binder& binder) {
  const int64_t depth = problem.input().dims.back();
  binder.AddScratch(2 * sizeof(float) * depth * binder.threads());
  binder.AddPhase<MultiplyBlockRows>(problem.input().count() / depth,
                                     depth * problem.output().dims.back());
  return absl::OkStatus();
}

absl::Status DequantizeBlockRows(const KernelCall& call, Region places) {
  const int64_t depth = call.output().dims.back();
  for (int64_t place = places.begin; place < places.end; ++place) {
    STROP_ASSIGN_OR_RETURN(const int64_t row, SelectedBlockRow(call, place));
    DequantizeBlockRow(call, row, 0, depth, call.Out<float>() + place * depth);
  }
  return absl::OkStatus();
}

absl::Status BindReferenceBlockDequantize(const Problem& problem, Binder& binder) {
  const int64_t depth = problem.output().dims.back();
  binder.AddPhase<DequantizeBlockRows>(problem.output().count() / depth, 4 * depth);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceBlockKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kBlockMatMul, .bind = BindReferenceBlockMatMul});
  kernels.push_back({.op = op::kBlockDequantize, .bind = BindReferenceBlockDequantize});
}

}  // namespace strop
