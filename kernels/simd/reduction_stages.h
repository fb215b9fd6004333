// Reductions of floats along any axes, as stages that each reduce one group of adjacent axes.
#pragma once

#include "kernels/simd/slice_blocks.h"
#include "schema/graph/problem.h"

namespace strop::simd {

// What one vector adds to a task's cost.
inline constexpr int64_t kReduceCost = 4;
inline constexpr int64_t kRescalingCost = 24;

struct Reduction {
  enum class Ending : uint8_t { kNone, kDivide, kRoot, kLog };

  OpId op;
  ReduceKind reduce;
  // How later stages combine the partial results of the first.
  ReduceKind combine;
  Ending ending = Ending::kNone;
};

// The operator must be one that the kernels in reductions.cc take.
Reduction ReductionOf(OpId op);
Rescaling RescalingOf(const Problem& problem);

// Gives a result for each slice of `blocks`. It is plain data.
struct ReductionStage {
  void Run(const MicrokernelTable& ukernels, const float* x, float* y, Region region) const;

  SliceBlocks blocks;
  ReduceKind reduce;
  Reduction::Ending ending = Reduction::Ending::kNone;
  // The divisor of kDivide.
  float terms = 0;
};

// A long group is reduced in pieces, and so takes several stages. Each reads the one before.
void ForEachReductionStage(const Reduction& reduction, Dims dims, DimSpan axes,
                           absl::FunctionRef<void(const ReductionStage&, bool is_last)> visit);

// ArgMax or ArgMin of whole slices.
void FindExtremes(const MicrokernelTable& ukernels, const SliceBlocks& blocks, bool largest,
                  bool last, const float* x, int64_t* y, Region region);

}  // namespace strop::simd
