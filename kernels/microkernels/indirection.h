// Indirection buffers for depthwise convolutions and pools: for each line of the output, the list
// of input lines that its windows read. They are built on the stack, a line at a time.
#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/core/region.h"
#include "kernels/microkernels/table.h"
#include "schema/ops/window.h"

namespace strop::simd {

// The size of an indirection buffer, which bounds the window's depth times its height.
inline constexpr int64_t kMostWindowRows = 256;

// The tensors are dense, with channels last.
struct WindowIndirection {
  struct Line {
    WindowLine window;
    // The offset of the line's first pixel in the output, in elements.
    int64_t output_index;
    int64_t z;
    int64_t y;
  };

  int64_t batch = 1;
  std::array<WindowAxis, Window::kAxes> axes;
  int64_t channels = 1;
  int64_t element_bytes = 4;
  // Whether lines in the padding are listed as null. If not, they are left out.
  bool lists_padding = false;
  // How many tasks a line is cut into.
  int64_t pieces = 1;

  // Cuts the lines into pieces, if there are too few of them for the threads.
  void SplitAmong(int threads) { pieces = line_count() < threads ? threads : 1; }
  int64_t line_count() const { return batch * axes[0].output * axes[1].output; }
  // For a phase. `pixel_cost` is the cost of one output pixel.
  int64_t tasks() const { return line_count() * pieces; }
  int64_t TaskCost(int64_t pixel_cost) const { return pixel_cost * axes[2].output / pieces; }

  // Calls `visit` for the output line, or piece of one, of each task in the region.
  void ForEach(const char* input, Region region, absl::FunctionRef<void(const Line&)> visit) const;
};

// The problem's window, with trailing axes of size 1 moved to the front. That changes no memory,
// and gives the microkernels longer lines.
std::array<WindowAxis, Window::kAxes> LongestAxisLast(const Problem& problem);

}  // namespace strop::simd
