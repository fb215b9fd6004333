#include "kernels/microkernels/indirection.h"

#include <algorithm>

namespace strop::simd {

void WindowIndirection::ForEach(const char* input, Region region,
                                absl::FunctionRef<void(const Line&)> visit) const {
  constexpr int64_t kPixelMultiple = 8;
  const WindowAxis& d = axes[0];
  const WindowAxis& h = axes[1];
  const WindowAxis& w = axes[2];
  const int64_t piece = CeilDivide(w.output, pieces * kPixelMultiple) * kPixelMultiple;
  const int64_t line_bytes = w.input * channels * element_bytes;
  std::array<const char*, kMostWindowRows> rows;
  Line line{{rows.data(), 0, channels, w.input, w.kernel, w.stride, w.dilation, w.pad_begin}};
  for (int64_t task = region.begin; task < region.end; ++task) {
    const int64_t index = task / pieces;
    const int64_t plane = index / h.output;
    const int64_t image = plane / d.output;
    line.output_index = index * w.output * channels;
    line.z = plane - image * d.output;
    line.y = index - plane * h.output;
    line.window.begin = (task - index * pieces) * piece;
    line.window.end = std::min(w.output, line.window.begin + piece);
    int64_t count = 0;
    for (int64_t i = 0; i < d.kernel; ++i) {
      const int64_t z = d.Tap(line.z, i);
      for (int64_t j = 0; j < h.kernel; ++j) {
        const int64_t y = h.Tap(line.y, j);
        if (z >= 0 && z < d.input && y >= 0 && y < h.input) {
          rows[count++] = input + ((image * d.input + z) * h.input + y) * line_bytes;
        } else if (lists_padding) {
          rows[count++] = nullptr;
        }
      }
    }
    line.window.row_count = count;
    visit(line);
  }
}

std::array<WindowAxis, Window::kAxes> LongestAxisLast(const Problem& problem) {
  std::array<WindowAxis, Window::kAxes> axes = Window::Of(problem).axes;
  for (int round = 1; round < Window::kAxes; ++round) {
    const WindowAxis& last = axes.back();
    if (last.input != 1 || last.output != 1 || last.kernel != 1) break;
    std::rotate(axes.begin(), axes.end() - 1, axes.end());
  }
  return axes;
}

}  // namespace strop::simd
