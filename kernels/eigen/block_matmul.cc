// BlockMatMul: dequantizes the weights a tile at a time, and multiplies that in floats.
#include "kernels/common/block_weights.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/epilogue.h"
#include "kernels/eigen/gemm.h"

namespace strop {
namespace {

// The dequantized tile fills 32 KB.
constexpr int64_t kBlockTileColumns = 32;
constexpr int64_t kBlockTileDepth = 256;

// Scratch memory holds each worker's tile, and then the rounded input if there is one.
struct EigenBlockJob {
  float* RoundedInput(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch + rounded_offset);
  }

  void Round(const KernelCall& call, Region region) const {
    for (int64_t row = region.begin; row < region.end; ++row) {
      RoundBlockInput(call.params<BlockMatMulParams>(), call.In<float>() + row * depth,
                      RoundedInput(call) + row * depth);
    }
  }

  void Multiply(const KernelCall& call, Region strips) const {
    const float* x = rounded_offset != 0 ? RoundedInput(call) : call.In<float>();
    const auto* bias = call.In<float>(kBiasInput);
    float* weights = reinterpret_cast<float*>(call.scratch) +
                     strips.worker * kBlockTileColumns * kBlockTileDepth;
    for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
      const int64_t first = strip * kBlockTileColumns;
      const OutputTile tile{first, rows, std::min(kBlockTileColumns, columns - first), columns};
      StartTile(call, tile, bias != nullptr ? bias + first : nullptr);
      for (int64_t k = 0; k < depth; k += kBlockTileDepth) {
        const int64_t length = std::min(kBlockTileDepth, depth - k);
        for (int64_t column = 0; column < tile.columns; ++column) {
          DequantizeBlockRow(call, first + column, k, k + length, weights + column * length);
        }
        for (int64_t row = 0; row < rows; row += kGemmTile) {
          EigenGemm(std::min(kGemmTile, rows - row), tile.columns, length, 1,
                    MatrixView{x, depth}.From(row, k), {weights, 1, length},
                    call.Out<float>() + row * columns + first, columns);
        }
      }
      FinishTile(call, tile, call.params<Activation>());
    }
  }

  int64_t rows;
  int64_t columns;
  int64_t depth;
  // 0 if the input is not rounded.
  uint64_t rounded_offset = 0;
};

absl::Status BindEigenBlockMatMul(const Problem& problem, Binder& binder) {
  const int64_t depth = problem.input().dims.back();
  auto* job = binder.Keep(
      EigenBlockJob{problem.input().count() / depth, problem.output().dims.back(), depth});
  binder.AddScratch(sizeof(float) * kBlockTileColumns * kBlockTileDepth * binder.threads());
  if (problem.params.Get<BlockMatMulParams>().input_quantization != InputQuantization::kNone) {
    job->rounded_offset = binder.AddScratch(problem.input().byte_size());
    binder.AddPhase<&EigenBlockJob::Round>(job, job->rows, 4 * depth);
  }
  binder.AddPhase<&EigenBlockJob::Multiply>(job, CeilDivide(job->columns, kBlockTileColumns),
                                            kBlockTileColumns * depth * (4 + job->rows / 4));
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateEigenBlockMatMul(const Problem& problem, const Target& target) {
  constexpr double kInstructionsPerWeight = 10;
  const auto weights =
      static_cast<double>(problem.input().dims.back() * problem.output().dims.back());
  return UsualSeconds(problem, Backend::kEigen, target) +
         ScalarSeconds(kInstructionsPerWeight * weights, target);
}

}  // namespace

void AddEigenBlockMatMulKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kBlockMatMul,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .estimate = EstimateEigenBlockMatMul,
                     .bind = BindEigenBlockMatMul,
                     .in_place_input = kResidualInput});
}

}  // namespace strop
