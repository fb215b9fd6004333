// The loop that feeds a pooling microkernel the lines of a tensor. It is plain data.
#pragma once

#include "kernels/core/target.h"
#include "kernels/microkernels/indirection.h"

namespace strop::simd {

// A longer sum of bytes could overflow int32.
inline constexpr int64_t kMostByteTerms = 1 << 22;

struct PoolLoop {
  int64_t taps() const {
    return lines.axes[0].kernel * lines.axes[1].kernel * lines.axes[2].kernel;
  }
  bool MayHaveEmptyWindows() const;

  // What follows requires it.
  void ChooseMicrokernels(const Target& target);
  int64_t pixel_cost() const {
    return 2 * (taps() + 4) * CeilDivide(lines.channels, ukernels->lanes);
  }
  int64_t task_cost() const { return lines.TaskCost(pixel_cost()); }
  void Run(const char* input, char* output, Region region) const;

  WindowIndirection lines;
  DataType type = DataType::kF32;
  bool takes_maximum = false;
  bool divides = true;
  bool counts_padding = false;
  // Only its format, multiplier and rounding, which are for bytes.
  AverageArgs average{};

  const MicrokernelTable* ukernels = nullptr;
  // The one that applies.
  decltype(MicrokernelTable::max_floats) maximum_of = nullptr;
  decltype(MicrokernelTable::average_floats) average_of = nullptr;
};

// For a pool or a reduction. Unsupported if the pooling kernels decline it.
absl::StatusOr<PoolLoop> PlanPool(const Problem& problem, const Target& target);

}  // namespace strop::simd
