#include "schema/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/parallel.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

// `row` counts the queries of all batches. `weights` has room for one number per key.
void AttendOneQuery(const KernelCall& call, const AttentionShape& shape, int64_t row,
                    double* weights) {
  const int64_t query = row % shape.queries;
  const Dims batch = IndexAt(row / shape.queries, shape.batch);
  const ElementReader<double> q = call.Read<double>(0);
  const ElementReader<double> k = call.Read<double>(1);
  const ElementReader<double> v = call.Read<double>(2);
  const int64_t q_start = shape.q.RowAt(batch, query);
  const int64_t k_start = shape.k.RowAt(batch, 0);
  const int64_t v_start = shape.v.RowAt(batch, 0);
  const int64_t mask_start = shape.mask.RowAt(batch, query);
  const int64_t keys = shape.VisibleKeys(query);

  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t key = 0; key < keys; ++key) {
    double score = 0;
    for (int64_t i = 0; i < shape.depth; ++i) {
      score += q[q_start + i] * k[k_start + key * shape.k.row + i];
    }
    score *= shape.scale;
    if (call.has_input(kAttentionMaskInput)) {
      score += call.Read<double>(kAttentionMaskInput)[mask_start + key * shape.mask.column];
      // Masks use huge numbers, which in a model's own arithmetic swallow the score.
      if (call.input().type != DataType::kF64) score = static_cast<float>(score);
    }
    weights[key] = score;
    largest = std::max(largest, score);
  }
  double total = 0;
  for (int64_t key = 0; key < keys; ++key) {
    weights[key] = std::exp(weights[key] - largest);
    total += weights[key];
  }
  if (shape.clears_nan && std::isnan(total)) {
    std::fill_n(weights, keys, 0.0);
    total = 1;
  }
  for (int64_t i = 0; i < shape.value_depth; ++i) {
    double sum = 0;
    for (int64_t key = 0; key < keys; ++key) {
      sum += weights[key] * v[v_start + key * shape.v.row + i];
    }
    call.Write<double>().Set(shape.y.RowAt(batch, query) + i, keys > 0 ? sum / total : 0);
  }
}

absl::StatusOr<Kernel> PrepareReferenceAttention(const Problem& problem, WeightCache& /*weights*/) {
  const AttentionShape shape = AttentionShape::Of(problem);
  const auto run = [shape](const KernelCall& call) {
    const int64_t rows = ElementCount(shape.batch) * shape.queries;
    ParallelFor(rows, shape.keys * (shape.depth + shape.value_depth), [&](Share share) {
      double* weights = reinterpret_cast<double*>(call.scratch) + share.worker * shape.keys;
      for (int64_t row = share.begin; row < share.end; ++row) {
        AttendOneQuery(call, shape, row, weights);
      }
    });
    return absl::OkStatus();
  };
  return Kernel{
      .run = run,
      .scratch_bytes = static_cast<uint64_t>(ThreadCount() * shape.keys) * sizeof(double)};
}

}  // namespace

void AddReferenceAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = "Attention", .prepare = PrepareReferenceAttention});
}

}  // namespace strop
