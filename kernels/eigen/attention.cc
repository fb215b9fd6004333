#include "schema/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/parallel.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/gemm.h"
#include "kernels/eigen/math/totals.h"

namespace strop {
namespace {

// Fills one row of scores with the mask, or with zeros.
void StartScores(const float* mask, int64_t stride, int64_t count, float* scores) {
  if (mask != nullptr && stride == 1) {
    std::copy_n(mask, count, scores);
  } else {
    std::fill_n(scores, count, mask != nullptr ? *mask : 0);
  }
}

// The softmax of the first `visible` scores, and zero for the others.
void ScoresToWeights(float* scores, int64_t visible, int64_t count) {
  using lanes::Lanes;
  const Lanes largest = TotalOfRow(Total::kMax, scores, visible);
  lanes::Map(
      scores, visible, [=](Lanes score) { return Exp(score - largest); }, scores);
  const Lanes inverse = 1 / TotalOfRow(Total::kSum, scores, visible);
  lanes::Map(
      scores, visible, [=](Lanes power) { return power * inverse; }, scores);
  std::fill(scores + visible, scores + count, 0.0F);
}

// Up to kGemmTile queries at once, so that their scores stay in the cache.
void AttendTile(const KernelCall& call, const AttentionShape& shape, int64_t matrix, int64_t first,
                float* scores) {
  const Dims batch = IndexAt(matrix, shape.batch);
  const int64_t rows = std::min(kGemmTile, shape.queries - first);
  const int64_t keys = shape.VisibleKeys(first + rows - 1);
  const auto* mask = call.In<float>(kAttentionMaskInput);
  for (int64_t row = 0; row < rows; ++row) {
    StartScores(mask != nullptr ? mask + shape.mask.RowAt(batch, first + row) : nullptr,
                shape.mask.column, keys, scores + row * keys);
  }
  const MatrixView q{call.In<float>(0) + shape.q.RowAt(batch, first), shape.q.row, 1};
  const MatrixView k{call.In<float>(1) + shape.k.RowAt(batch, 0), 1, shape.k.row};
  const MatrixView v{call.In<float>(2) + shape.v.RowAt(batch, 0), shape.v.row, 1};
  AddMatrixProduct(rows, keys, shape.depth, shape.scale, q, k, scores, keys);
  float* y = call.Out<float>() + shape.y.RowAt(batch, first);
  for (int64_t row = 0; row < rows; ++row) {
    float* weights = scores + row * keys;
    ScoresToWeights(weights, shape.VisibleKeys(first + row), keys);
    // One NaN spreads over the row through its sum.
    if (shape.clears_nan && keys > 0 && std::isnan(*weights)) std::fill_n(weights, keys, 0.0F);
    std::fill_n(y + row * shape.y.row, shape.value_depth, 0.0F);
  }
  AddMatrixProduct(rows, shape.value_depth, keys, 1, {scores, keys, 1}, v, y, shape.y.row);
}

absl::StatusOr<Kernel> PrepareEigenAttention(const Problem& problem, WeightCache& /*weights*/) {
  const AttentionShape shape = AttentionShape::Of(problem);
  const int64_t tile_size = std::min(kGemmTile, shape.queries) * shape.keys;
  const auto run = [shape, tile_size](const KernelCall& call) {
    const int64_t tiles = CeilDivide(shape.queries, kGemmTile);
    const int64_t cost = tile_size * (shape.depth + shape.value_depth) / 4;
    ParallelFor(ElementCount(shape.batch) * tiles, cost, [&](Share share) {
      float* scores = reinterpret_cast<float*>(call.scratch) + share.worker * tile_size;
      for (int64_t i = share.begin; i < share.end; ++i) {
        AttendTile(call, shape, i / tiles, i % tiles * kGemmTile, scores);
      }
    });
    return absl::OkStatus();
  };
  return Kernel{.run = run,
                .scratch_bytes = static_cast<uint64_t>(ThreadCount() * tile_size) * sizeof(float)};
}

}  // namespace

void AddEigenAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = "Attention",
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .prepare = PrepareEigenAttention});
}

}  // namespace strop
