// Walks the output of a depthwise convolution or a pool, a line at a time, on all threads.
#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/microkernels/table.h"
#include "schema/ops/window.h"

namespace strop::simd {

// The window's depth times its height.
inline constexpr int64_t kMostWindowRows = 256;

// The tensors are dense, with channels last.
struct WindowIndirection {
  struct Line {
    WindowLine window;
    // Of the line's first pixel in the output, in elements.
    int64_t output_index;
    int64_t z;
    int64_t y;
  };

  int64_t batch = 1;
  std::array<WindowAxis, Window::kAxes> axes;
  int64_t channels = 1;
  int64_t element_bytes = 4;
  // Lines in the padding are listed as null, or else left out.
  bool lists_padding = false;

  // `pixel_cost` is as for ParallelFor.
  void ForEach(const char* input, int64_t pixel_cost,
               absl::FunctionRef<void(const Line&)> visit) const;
};

// The problem's window, with axes of a single pixel moved to the front.
std::array<WindowAxis, Window::kAxes> LongestAxisLast(const Problem& problem);

}  // namespace strop::simd
