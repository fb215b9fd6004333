#include "schema/ops/attention.h"

#include <algorithm>
#include <optional>

#include "kernels/common/attention_head.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/gemm.h"
#include "kernels/eigen/math/sum_min_max.h"

namespace strop {
namespace {

void ScoresToWeights(float* scores, int64_t count) {
  using lanes::Lanes;
  const Lanes largest = ReduceRow(SumMinMax::kMax, scores, count);
  lanes::Map(
      scores, count, [=](Lanes score) { return Exp(score - largest); }, scores);
  const Lanes inverse = 1 / ReduceRow(SumMinMax::kSum, scores, count);
  lanes::Map(
      scores, count, [=](Lanes power) { return power * inverse; }, scores);
}

// Up to kGemmTile queries at once, so that their scores stay in the cache.
void AttendTile(const AttentionHead& head, const AttentionShape& shape, int64_t first,
                float* scratch) {
  const int64_t rows = std::min(kGemmTile, shape.queries - first);
  const QueryBlock block = head.Block(first, rows, scratch);
  float* scores = scratch + rows * shape.depth;
  const int64_t keys = block.keys;
  std::fill_n(scores, rows * keys, 0.0F);
  EigenGemm(rows, keys, shape.depth, 1, block.q, {head.k(), 1, shape.k.row}, scores, keys);
  float* y = head.y(first);
  for (int64_t row = 0; row < rows; ++row) {
    float* weights = scores + row * keys;
    head.Weigh(block, row, weights, [&](PendingScaling pending, int64_t count) {
      pending.Apply(weights, count);
      ScoresToWeights(weights, count);
    });
    std::fill_n(y + row * shape.y.row, shape.value_depth, 0.0F);
  }
  EigenGemm(rows, shape.value_depth, keys, 1, {scores, keys, 1}, {head.v(), shape.v.row, 1}, y,
            shape.y.row);
}

absl::StatusOr<double> EstimateEigenAttention(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(CheckKeysAreMatrix(AttentionShape::Of(problem)));
  return UsualSeconds(problem, Backend::kEigen, target);
}

// Its tasks are the tiles of each head's queries.
struct EigenAttentionJob {
  explicit EigenAttentionJob(const Problem& problem)
      : shape(AttentionShape::Of(problem)),
        tiles(CeilDivide(shape.queries, kGemmTile)),
        floats_per_thread(std::min(kGemmTile, shape.queries) * (shape.depth + shape.keys)) {}

  void Run(const KernelCall& call, Region region) const {
    float* scratch = reinterpret_cast<float*>(call.scratch) + region.worker * floats_per_thread;
    std::optional<AttentionHead> head;
    for (int64_t i = region.begin; i < region.end; ++i) {
      if (!head || head->matrix() != i / tiles) head.emplace(call, shape, i / tiles);
      AttendTile(*head, shape, i % tiles * kGemmTile, scratch);
    }
  }

  AttentionShape shape;
  int64_t tiles;
  int64_t floats_per_thread;
};

absl::Status BindEigenAttention(const Problem& problem, Binder& binder) {
  const auto* job = binder.New<EigenAttentionJob>(problem);
  const AttentionShape& shape = job->shape;
  const int64_t cost =
      std::min(kGemmTile, shape.queries) * shape.keys * (shape.depth + shape.value_depth) / 4;
  binder.AddScratch(binder.threads() * job->floats_per_thread * sizeof(float));
  binder.AddPhase<&EigenAttentionJob::Run>(job, ElementCount(shape.batch) * job->tiles, cost);
  return absl::OkStatus();
}

}  // namespace

void AddEigenAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kAttention,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .estimate = EstimateEigenAttention,
                     .bind = BindEigenAttention});
}

}  // namespace strop
