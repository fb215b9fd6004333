#include "schema/ops/attention.h"

#include <algorithm>

#include "kernels/common/attention_rows.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/eigen.h"
#include "kernels/eigen/gemm.h"
#include "kernels/eigen/math/sum_min_max.h"

namespace strop {
namespace {

template <bool kTransposed>
void MultiplyHeads(const HeadProducts& p) {
  for (int64_t head = 0; head < p.heads; ++head) {
    const float* b = p.b + head * p.b_head_step;
    // A matrix of one row has the step 0, which Eigen does not take.
    const int64_t step = p.b_step != 0 ? p.b_step : kTransposed ? p.depth : p.columns;
    EigenGemm(p.rows, p.columns, p.depth, 1, {p.a + head * p.rows * p.depth, p.depth},
              kTransposed ? MatrixView{b, 1, step} : MatrixView{b, step, 1},
              p.c + head * p.rows * p.columns, p.columns);
  }
}

void SoftCapScores(float* x, int64_t count, float scale, float cap) {
  lanes::Map(
      x, count, [=](lanes::Lanes score) { return Tanh(score * scale / cap) * cap; }, x);
}

float ScaleAndMaskScores(float* x, int64_t count, float scale, const float* mask) {
  using lanes::Lanes;
  if (mask != nullptr) {
    lanes::Map(
        x, count, [=](Lanes score, Lanes addend) { return score * scale + addend; }, x, mask);
  } else if (scale != 1) {
    lanes::Map(
        x, count, [=](Lanes score) { return score * scale; }, x);
  }
  return static_cast<float>(ReduceRow(SumMinMax::kMax, x, count));
}

float ExponentiateScores(float* x, int64_t count, float largest) {
  lanes::Map(
      x, count, [=](lanes::Lanes score) { return Exp(score - largest); }, x);
  return static_cast<float>(ReduceRow(SumMinMax::kSum, x, count));
}

absl::StatusOr<double> EstimateEigenAttention(const Problem& problem, const Target& target) {
  const AttentionShape shape = AttentionShape::Of(problem);
  if (shape.keys > 1 && shape.k().row == 0) return Unsupported("one key is broadcast over a mask");
  return UsualSeconds(problem, Backend::kEigen, target);
}

absl::Status BindEigenAttention(const Problem& problem, Binder& binder) {
  static constexpr AttentionLoops kLoops = {MultiplyHeads<false>, MultiplyHeads<true>,
                                            SoftCapScores, ScaleAndMaskScores, ExponentiateScores};
  BindAttentionByRows(AttentionShape::Of(problem), kLoops, kGemmTile, binder);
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
