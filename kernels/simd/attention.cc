// Attention, a few queries at a time, so that their scores never leave the cache.
#include "schema/ops/attention.h"

#include <algorithm>
#include <optional>

#include "kernels/common/attention_head.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

constexpr int64_t kQueriesAtOnce = 24;

WeightPacking MatrixPacking(const MicrokernelTable& ukernels, int64_t rows, int64_t columns,
                            int64_t row_step, int64_t column_step) {
  return {.gemm_type = GemmType::kF32,
          .panels = Panels(ukernels, GemmType::kF32, columns),
          .groups = 1,
          .steps = {.column = column_step, .row = {0, 0, 0, row_step}},
          .row_sizes = {1, 1, 1, rows},
          .segment_length = rows};
}

// y = a times the packed matrix, using only its first `depth` rows and the panels that cover its
// first `columns` columns.
void MultiplyPacked(const MicrokernelTable& ukernels, const float* a, int64_t a_step, int64_t rows,
                    const WeightPacking& packing, const std::byte* packed, int64_t depth,
                    int64_t columns, float* y, int64_t y_step) {
  const Panels& panels = packing.panels;
  GemmBlock gemm = DenseGemmBlock(a, a_step, rows, depth, y_step);
  for (int64_t panel = 0; panels.First(panel) < columns; ++panel) {
    gemm.weights = reinterpret_cast<const char*>(packed) + packing.PanelOffset(0, panel);
    gemm.columns = panels.Columns(panel);
    gemm.epilogue.output = reinterpret_cast<char*>(y + panels.First(panel));
    ukernels.gemm_f32.run(gemm);
  }
}

class AttentionKernel {
 public:
  AttentionKernel(const Problem& problem, const Target& target)
      : ukernels_(&WidestMicrokernels(target)),
        shape_(AttentionShape::Of(problem)),
        keys_(MatrixPacking(*ukernels_, shape_.depth, shape_.keys, 1, shape_.k.row)),
        values_(MatrixPacking(*ukernels_, shape_.keys, shape_.value_depth, shape_.v.row, 1)),
        // An odd number of cache lines, so that rows do not compete for one set of the cache.
        score_step_((CeilDivide(shape_.keys, 16) | 1) * 16),
        blocks_(CeilDivide(shape_.queries, kQueriesAtOnce)) {}

  void AddPhase(Binder& binder) const {
    const int64_t cost = (std::min(kQueriesAtOnce, shape_.queries) + 8) * shape_.keys *
                         CeilDivide(shape_.depth + shape_.value_depth, ukernels_->lanes);
    binder.AddScratch(binder.threads() * bytes_per_thread());
    binder.AddPhase<&AttentionKernel::Run>(this, ElementCount(shape_.batch) * blocks_, cost);
  }

 private:
  uint64_t bytes_per_thread() const {
    return AlignUp(keys_.byte_size()) + AlignUp(values_.byte_size()) +
           AlignUp(4 * kQueriesAtOnce * (score_step_ + shape_.depth));
  }

  void Run(const KernelCall& call, Region region) const {
    std::byte* keys = call.scratch + region.worker * bytes_per_thread();
    std::byte* values = keys + AlignUp(keys_.byte_size());
    auto* scores = reinterpret_cast<float*>(values + AlignUp(values_.byte_size()));
    float* queries = scores + kQueriesAtOnce * score_step_;
    const float* packed_k = nullptr;
    const float* packed_v = nullptr;
    std::optional<AttentionHead> head;
    for (int64_t task = region.begin; task < region.end; ++task) {
      if (!head || head->matrix() != task / blocks_) {
        head.emplace(call, shape_, task / blocks_);
        if (std::exchange(packed_k, head->k()) != head->k()) keys_.PackFloats(packed_k, keys);
        if (std::exchange(packed_v, head->v()) != head->v()) values_.PackFloats(packed_v, values);
      }
      const int64_t first = task % blocks_ * kQueriesAtOnce;
      const int64_t rows = std::min(kQueriesAtOnce, shape_.queries - first);
      const QueryBlock block = head->Block(first, rows, queries);
      MultiplyPacked(*ukernels_, block.q.data, block.q.row_stride, rows, keys_, keys, shape_.depth,
                     block.keys, scores, score_step_);
      for (int64_t row = 0; row < rows; ++row) {
        float* weights = scores + row * score_step_;
        head->Weigh(block, row, weights, [&](PendingScaling pending, int64_t count) {
          ukernels_->softmax(weights, pending.scale, pending.mask, weights, count);
        });
      }
      MultiplyPacked(*ukernels_, scores, score_step_, rows, values_, values, block.keys,
                     shape_.value_depth, head->y(first), shape_.y.row);
    }
  }

  const MicrokernelTable* ukernels_;
  AttentionShape shape_;
  WeightPacking keys_;
  WeightPacking values_;
  int64_t score_step_;
  int64_t blocks_;
};

absl::StatusOr<double> EstimateAttention(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(CheckKeysAreMatrix(AttentionShape::Of(problem)));
  return UsualSeconds(problem, Backend::kSimd, target);
}

absl::Status BindAttention(const Problem& problem, Binder& binder) {
  binder.New<AttentionKernel>(problem, binder.target())->AddPhase(binder);
  return absl::OkStatus();
}

}  // namespace

void AddAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kAttention,
                     .types = {DataType::kF32},
                     .estimate = EstimateAttention,
                     .bind = BindAttention});
}

}  // namespace strop::simd
