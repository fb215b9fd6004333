#include <algorithm>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/middle_axis.h"
#include "kernels/eigen/movement/movement.h"
#include "schema/ops/movement/indexing.h"

namespace strop {
namespace {

// Turns the indices into offsets in bytes.
template <typename Index>
absl::Status FindOffsets(const Index* indices, int64_t count, int64_t size, int64_t row_bytes,
                         int64_t* offsets) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = indices[i];
    if (index < -size || index >= size) {
      return Invalid("the index ", index, " is out of range for an axis of size ", size);
    }
    offsets[i] = (index < 0 ? index + size : index) * row_bytes;
  }
  return absl::OkStatus();
}

// kBytes is the size of a row, or 0 for any.
template <int64_t kBytes>
void PickRowsAt(const std::byte* source, const int64_t* offsets, int64_t count, int64_t row_bytes,
                std::byte* target) {
  const int64_t bytes = kBytes != 0 ? kBytes : row_bytes;
  for (int64_t i = 0; i < count; ++i) CopyBytes(target + i * bytes, source + offsets[i], bytes);
}

// Writes the offset of each of `count` picks.
absl::Status FindPicks(const KernelCall& call, int64_t count, int64_t size, int64_t row_bytes,
                       int64_t* offsets) {
  return call.input(1).type == DataType::kI64
             ? FindOffsets(call.In<int64_t>(1), count, size, row_bytes, offsets)
             : FindOffsets(call.In<int32_t>(1), count, size, row_bytes, offsets);
}

// For one index.
struct GatherSliceJob {
  GatherSliceJob(const MiddleAxis& shape, int64_t element_size)
      : size(shape.size),
        row_bytes(shape.inner * element_size),
        slice(element_size, {shape.outer, shape.inner}, {shape.size * shape.inner, 1},
              {shape.inner, 1}) {}

  absl::Status Run(const KernelCall& call, Region tiles) const {
    int64_t offset = 0;
    STROP_RETURN_IF_ERROR(FindPicks(call, 1, size, row_bytes, &offset));
    slice.Run(call.In() + offset, call.Out(), tiles);
    return absl::OkStatus();
  }

  int64_t size;
  int64_t row_bytes;
  StridedCopy slice;
};

// For several, whose offsets the scratch memory holds.
struct GatherRowsJob {
  int64_t size;
  int64_t row_bytes;
  int64_t picks;

  absl::Status ReadIndices(const KernelCall& call, Region /*whole*/) const {
    return FindPicks(call, picks, size, row_bytes, reinterpret_cast<int64_t*>(call.scratch));
  }

  void Run(const KernelCall& call, Region rows) const {
    const auto* offsets = reinterpret_cast<const int64_t*>(call.scratch);
    const auto pick = row_bytes == 1    ? PickRowsAt<1>
                      : row_bytes == 4  ? PickRowsAt<4>
                      : row_bytes == 32 ? PickRowsAt<32>
                      : row_bytes == 64 ? PickRowsAt<64>
                                        : PickRowsAt<0>;
    int64_t group = rows.begin / picks;
    for (int64_t row = rows.begin; row < rows.end; row = ++group * picks) {
      pick(call.In() + group * size * row_bytes, offsets + (row - group * picks),
           std::min(rows.end, (group + 1) * picks) - row, row_bytes, call.Out() + row * row_bytes);
    }
  }
};

// Slightly under the reference's estimate, so that this kernel is chosen.
absl::StatusOr<double> EstimateGather(const Problem& problem, const Target& target) {
  return MemorySeconds(1.8 * static_cast<double>(problem.output().byte_size()), target);
}

absl::Status BindEigenGather(const Problem& problem, Binder& binder) {
  const MiddleAxis shape =
      MiddleAxis::Of(problem.input().dims, problem.params.Get<GatherParams>().axis);
  const auto element_size = static_cast<int64_t>(SizeOf(problem.input().type));
  const int64_t picks = problem.input(1).count();
  if (picks == 1) {
    const auto* job = binder.New<GatherSliceJob>(shape, element_size);
    binder.AddPhase<&GatherSliceJob::Run>(job, job->slice.tiles(), job->slice.tile_cost());
    return absl::OkStatus();
  }
  const auto* job = binder.Keep(GatherRowsJob{shape.size, shape.inner * element_size, picks});
  binder.AddScratch(picks * sizeof(int64_t));
  binder.AddPhase<&GatherRowsJob::ReadIndices>(job);
  binder.AddPhase<&GatherRowsJob::Run>(job, shape.outer * picks, shape.inner);
  return absl::OkStatus();
}

}  // namespace

void AddEigenGatherKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kGather,
                     .backend = Backend::kEigen,
                     .estimate = EstimateGather,
                     .bind = BindEigenGather});
}

}  // namespace strop
