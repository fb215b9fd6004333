// ArgMax and ArgMin of int8 and uint8, as at the end of a quantized segmentation model. Each value
// and its index are packed into one int32, so that a plain maximum finds both.
#include <algorithm>
#include <array>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/int_f16/converting_kernel.h"
#include "kernels/eigen/math/sum_min_max.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

constexpr int kPlaceBits = 23;
constexpr int32_t kPlaceMask = (1 << kPlaceBits) - 1;

struct ByteRanking {
  // The bits to invert, so that the winner is the largest.
  int32_t value_flip;
  int32_t place_flip;

  int32_t Rank(uint8_t value, int32_t place) const {
    return (value ^ value_flip) << kPlaceBits | (place ^ place_flip);
  }
  int64_t PlaceOf(int32_t rank) const { return (rank & kPlaceMask) ^ place_flip; }
};

struct ByteArgMaxJob {
  MiddleAxis shape;
  ByteRanking ranking;

  void RankRows(const KernelCall& call, Region rows) const {
    const auto size = static_cast<int32_t>(shape.size);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const uint8_t* values = call.In<uint8_t>() + row * size;
      int32_t best = 0;
      for (int32_t i = 0; i < size; ++i) best = std::max(best, ranking.Rank(values[i], i));
      call.Out<int64_t>()[row] = ranking.PlaceOf(best);
    }
  }

  void RankColumns(const KernelCall& call, Region blocks) const {
    const auto* x = call.In<uint8_t>();
    ForEachColumnBlock(shape, blocks, [&](const ColumnBlock& block, int64_t outer, int64_t inner) {
      std::array<int32_t, ColumnBlock::kMostColumns> best{};
      const int64_t columns = block.columns;
      for (int32_t row = 0; row < shape.size; ++row) {
        const uint8_t* values = x + (outer * shape.size + row) * shape.inner + inner;
        for (int64_t i = 0; i < columns; ++i) {
          best[i] = std::max(best[i], ranking.Rank(values[i], row));
        }
      }
      int64_t* places = call.Out<int64_t>() + outer * shape.inner + inner;
      for (int64_t i = 0; i < columns; ++i) places[i] = ranking.PlaceOf(best[i]);
    });
  }
};

absl::StatusOr<double> EstimateByteArgMax(const Problem& problem, const Target& target) {
  if (MiddleAxis::Of(problem.input().dims, problem.params.Get<ArgReduceParams>().axis).size >
      kPlaceMask) {
    return Unsupported("the axis is too long");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

absl::Status BindByteArgMax(const Problem& problem, Binder& binder) {
  const MiddleAxis shape =
      MiddleAxis::Of(problem.input().dims, problem.params.Get<ArgReduceParams>().axis);
  const ByteRanking ranking{
      (problem.input().type == DataType::kI8 ? 0x80 : 0) ^ (problem.Is(op::kArgMin) ? 0xFF : 0),
      problem.params.Get<ArgReduceParams>().select_last_index ? 0 : kPlaceMask};
  AddMiddleAxisPhase<&ByteArgMaxJob::RankRows, &ByteArgMaxJob::RankColumns>(
      binder.Keep(ByteArgMaxJob{shape, ranking}), 1, binder);
  return absl::OkStatus();
}

}  // namespace

void AddEigenInt8ArgMaxKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kArgMax, op::kArgMin}) {
    kernels.push_back({.op = op,
                       .backend = Backend::kEigen,
                       .types = kByteTypes,
                       .estimate = EstimateByteArgMax,
                       .bind = BindByteArgMax});
  }
}

}  // namespace strop
