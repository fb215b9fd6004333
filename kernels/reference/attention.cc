#include "schema/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

// Rounds an intermediate result as the unfused operator would. That shows where a huge mask absorbs
// the score, a product overflows, or a weight underflows to 0 and meets an infinite value.
double RoundedStep(const KernelCall& call, double x) {
  return call.input().type == DataType::kF64 ? x : static_cast<float>(x);
}

double AttentionScore(const KernelCall& call, const AttentionShape& shape, DimSpan batch,
                      int64_t query, int64_t key) {
  const auto element = [&](int input, const AttentionShape::Strides& strides) {
    return call.Read<double>(input)[strides.RowAt(batch, query) + key * strides.column];
  };
  double score = 0;
  if (!call.has_input(kAttentionKeepsInput) || element(kAttentionKeepsInput, shape.keeps) != 0) {
    const ElementReader<double> q = call.Read<double>(0);
    const ElementReader<double> k = call.Read<double>(1);
    const int64_t q_start = shape.q.RowAt(batch, query);
    const int64_t k_start = shape.k.RowAt(batch, key);
    for (int64_t i = 0; i < shape.depth; ++i) {
      score += RoundedStep(call, q[q_start + i] * shape.query_scale) * k[k_start + i];
    }
  }
  score = RoundedStep(call, RoundedStep(call, score) * shape.scale);
  if (call.has_input(kAttentionMaskInput)) {
    score = RoundedStep(call, score + element(kAttentionMaskInput, shape.mask));
  }
  if (call.has_input(kAttentionSecondMaskInput)) {
    score = RoundedStep(call, score + element(kAttentionSecondMaskInput, shape.second_mask));
  }
  if (key < shape.VisibleKeys(query)) return score;
  return shape.later_keys == LaterKeys::kFilled ? shape.later_score
                                                : RoundedStep(call, score + shape.later_score);
}

// `row` counts the queries of all batches. `weights` has room for one number per key.
void AttendOneQuery(const KernelCall& call, const AttentionShape& shape, int64_t row,
                    double* weights) {
  const int64_t query = row % shape.queries;
  const Dims batch = IndexAt(row / shape.queries, shape.batch);
  const int64_t keys =
      shape.later_keys == LaterKeys::kLeftOut ? shape.VisibleKeys(query) : shape.keys;

  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t key = 0; key < keys; ++key) {
    weights[key] = AttentionScore(call, shape, batch, query, key);
    largest = std::max(largest, weights[key]);
  }
  double total = 0;
  for (int64_t key = 0; key < keys; ++key) {
    weights[key] = std::exp(weights[key] - largest);
    total += weights[key];
  }
  const bool attends =
      !call.has_input(kAttentionAttendsInput) ||
      call.Read<double>(kAttentionAttendsInput)[shape.attends.RowAt(batch, query)] != 0;
  const bool cleared = !attends || (shape.clears_nan && std::isnan(total));
  for (int64_t key = 0; key < keys; ++key) {
    weights[key] = cleared ? 0 : RoundedStep(call, weights[key] / total);
  }
  const ElementReader<double> v = call.Read<double>(2);
  const int64_t v_start = shape.v.RowAt(batch, 0);
  for (int64_t i = 0; i < shape.value_depth; ++i) {
    double sum = 0;
    for (int64_t key = 0; key < keys; ++key) {
      sum += weights[key] * v[v_start + key * shape.v.row + i];
    }
    call.Write<double>().Set(shape.y.RowAt(batch, query) + i, sum);
  }
}

void AttendQueries(const AttentionShape& shape, const KernelCall& call, Region rows) {
  double* weights = reinterpret_cast<double*>(call.scratch) + rows.worker * shape.keys;
  for (int64_t row = rows.begin; row < rows.end; ++row) AttendOneQuery(call, shape, row, weights);
}

absl::Status BindReferenceAttention(const Problem& problem, Binder& binder) {
  const AttentionShape* shape = binder.Keep(AttentionShape::Of(problem));
  binder.AddScratch(static_cast<uint64_t>(binder.threads() * shape->keys) * sizeof(double));
  binder.AddPhase<AttendQueries>(shape, ElementCount(shape->batch) * shape->queries,
                                 shape->keys * (shape->depth + shape->value_depth));
  return absl::OkStatus();
}

}  // namespace

void AddReferenceAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kAttention, .bind = BindReferenceAttention});
}

}  // namespace strop
