// The loop that feeds a depthwise microkernel the lines of a tensor. It is plain data.
#pragma once

#include "kernels/core/target.h"
#include "kernels/microkernels/indirection.h"

namespace strop::simd {

// The part of DepthwiseLine::slides that the window decides. On x86 no size or padding does.
bool CanSlide(const std::array<WindowAxis, Window::kAxes>& axes, const Target& target);

constexpr bool JoinsRows(DepthwiseType type) {
  return type == DepthwiseType::kInt8 || type == DepthwiseType::kInt8InPairs;
}
// Packed as DepthwiseType says, where `width` taps count as a row.
uint64_t DepthwiseWeightBytes(DepthwiseType type, int64_t channels, int64_t taps, int64_t width);

struct DepthwiseLoop {
  // Cuts the work into tasks.
  void SplitFor(const Target& target);
  int64_t tasks() const { return CeilDivide(lines.tasks(), std::max<int64_t>(lines_per_task, 1)); }
  int64_t task_cost() const;
  // The caller fills in the weights, the input's format and the first pixel's epilogue.
  void Run(const char* input, DepthwiseLine& line, Region region) const;

  const DepthwiseMicrokernel* microkernel;
  WindowIndirection lines;
  // Of an element.
  int64_t output_bytes;
  bool slides;
  // 0 if the microkernel takes one line at a time.
  int64_t lines_per_task = 0;
};

}  // namespace strop::simd
