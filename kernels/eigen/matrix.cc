#include "schema/ops/matrix.h"

#include "kernels/core/parallel.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/epilogue.h"
#include "kernels/eigen/gemm.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

void AddGeneralBias(const KernelCall& call, const MatrixProduct& product, const OutputTile& tile,
                    int64_t first_row, int64_t first_column) {
  const MatrixView bias =
      MatrixView{call.In<float>(kBiasInput), product.bias.row, product.bias.column}.From(
          first_row, first_column);
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* out = call.Out<float>() + tile.offset + row * tile.row_stride;
    for (int64_t column = 0; column < tile.columns; ++column) {
      out[column] += product.beta * *bias.From(row, column).data;
    }
  }
}

void MultiplyInTiles(const KernelCall& call, const MatrixProduct& product,
                     const Activation& activation) {
  const int64_t width = product.m == 1 ? CeilDivide(product.n, ThreadCount()) : kGemmTile;
  const int64_t across = CeilDivide(product.n, width);
  const int64_t down = CeilDivide(product.m, kGemmTile);
  const bool has_bias = call.has_input(kBiasInput) && product.beta != 0;
  const bool bias_is_a_row = product.beta == 1 && product.bias.row == 0 && product.bias.column == 1;
  const int64_t tile_cost = std::min(product.m, kGemmTile) * std::min(product.n, width) * product.k;

  ParallelFor(ElementCount(product.batch) * down * across, tile_cost / 4, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t column = i % across * width;
      const int64_t row = i / across % down * kGemmTile;
      const int64_t matrix = i / across / down;
      const Dims batch = IndexAt(matrix, product.batch);
      const auto view = [&](size_t input, const MatrixProduct::Strides& strides) {
        return MatrixView{call.In<float>(input) + OffsetOf(batch, strides.batch), strides.row,
                          strides.column};
      };
      const OutputTile tile{(matrix * product.m + row) * product.n + column,
                            std::min(kGemmTile, product.m - row),
                            std::min(width, product.n - column), product.n};
      StartTile(call, tile,
                has_bias && bias_is_a_row ? call.In<float>(kBiasInput) + column : nullptr);
      if (has_bias && !bias_is_a_row) AddGeneralBias(call, product, tile, row, column);
      EigenGemm(tile.rows, tile.columns, product.k, product.alpha, view(0, product.a).From(row, 0),
                view(1, product.b).From(0, column), call.Out<float>() + tile.offset, product.n);
      FinishTile(call, tile, activation);
    }
  });
}

absl::StatusOr<Kernel> PrepareEigenProduct(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run =
                    [product = MatrixProduct::Of(problem),
                     activation = problem.params.Get<Activation>()](const KernelCall& call) {
                      MultiplyInTiles(call, product, activation);
                      return absl::OkStatus();
                    },
                .in_place_input = kResidualInput};
}

}  // namespace

void AddEigenMatrixKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kGemm, op::kMatMul}) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = {DataType::kF32},
                       .prepare = PrepareEigenProduct});
  }
}

}  // namespace strop
