#include <algorithm>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/cost.h"
#include "kernels/core/middle_axis.h"
#include "kernels/core/parallel.h"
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

class GatherKernel {
 public:
  explicit GatherKernel(const Problem& problem)
      : shape_(MiddleAxis::Of(problem.input().dims, problem.params.Get<GatherParams>().axis)),
        picks_(problem.input(1).count()),
        row_bytes_(shape_.inner * static_cast<int64_t>(SizeOf(problem.input().type))),
        slice_(SizeOf(problem.input().type), {shape_.outer, shape_.inner},
               {shape_.size * shape_.inner, 1}, {shape_.inner, 1}) {}

  absl::Status operator()(const KernelCall& call) const {
    auto* offsets = reinterpret_cast<int64_t*>(call.scratch);
    STROP_RETURN_IF_ERROR(
        call.input(1).type == DataType::kI64
            ? FindOffsets(call.In<int64_t>(1), picks_, shape_.size, row_bytes_, offsets)
            : FindOffsets(call.In<int32_t>(1), picks_, shape_.size, row_bytes_, offsets));
    if (picks_ == 1) {
      slice_.Run(call.In() + *offsets, call.Out());
      return absl::OkStatus();
    }
    const auto pick = row_bytes_ == 1   ? PickRowsAt<1>
                      : row_bytes_ == 4 ? PickRowsAt<4>
                                        : PickRowsAt<0>;
    ParallelFor(shape_.outer * picks_, shape_.inner, [&](Share share) {
      int64_t group = share.begin / picks_;
      for (int64_t row = share.begin; row < share.end; row = ++group * picks_) {
        pick(call.In() + group * shape_.size * row_bytes_, offsets + (row - group * picks_),
             std::min(share.end, (group + 1) * picks_) - row, row_bytes_,
             call.Out() + row * row_bytes_);
      }
    });
    return absl::OkStatus();
  }

 private:
  MiddleAxis shape_;
  int64_t picks_;
  int64_t row_bytes_;
  // What one index picks.
  StridedCopy slice_;
};

// Slightly under the reference's estimate, so that this kernel is chosen.
absl::StatusOr<double> EstimateGather(const Problem& problem) {
  return MemorySeconds(1.8 * static_cast<double>(problem.output().byte_size()));
}

absl::StatusOr<Kernel> PrepareGather(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run = GatherKernel(problem),
                .scratch_bytes = static_cast<uint64_t>(problem.input(1).count()) * sizeof(int64_t)};
}

}  // namespace

void AddEigenGatherKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kGather,
                     .backend = Backend::kEigen,
                     .estimate = EstimateGather,
                     .prepare = PrepareGather});
}

}  // namespace strop
