#pragma once

#include <algorithm>

#include "kernels/core/kernel.h"
#include "kernels/eigen/activation.h"
#include "schema/ops/activation.h"

namespace strop {

// A rectangle of a dense, row-major output.
struct OutputTile {
  int64_t offset = 0;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
};

// Sets the tile to the residual, which may be the same memory, or to zero. Then adds `bias`, one
// number per column, unless that is null. GEMMs accumulate on top of that.
inline void StartTile(const KernelCall& call, const OutputTile& tile, const float* bias) {
  const auto* residual = call.In<float>(kResidualInput);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t start = tile.offset + row * tile.row_stride;
    float* out = call.Out<float>() + start;
    if (residual == nullptr && bias == nullptr) {
      std::fill_n(out, tile.columns, 0.0F);
    } else if (residual != nullptr && bias != nullptr) {
      std::transform(bias, bias + tile.columns, residual + start, out, std::plus());
    } else if (const float* only = bias != nullptr ? bias : residual + start; only != out) {
      std::copy_n(only, tile.columns, out);
    }
  }
}

inline void FinishTile(const KernelCall& call, OutputTile tile, const Activation& activation) {
  if (activation.kind == Activation::Kind::kNone) return;
  if (tile.columns == tile.row_stride) tile = {tile.offset, 1, tile.rows * tile.columns};
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* out = call.Out<float>() + tile.offset + row * tile.row_stride;
    ApplyActivation(activation, out, out, tile.columns);
  }
}

}  // namespace strop
