#include "kernels/simd/depthwise_loop.h"

#include <algorithm>

#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"

namespace strop::simd {
namespace {

// How many lines one call of an x86 microkernel takes. More repay its loading of the weights.
constexpr int64_t kMostSlidingLines = 16;

bool IsPlanar(const WindowAxis& depth) {
  return depth.input == 1 && depth.output == 1 && depth.kernel == 1 && depth.pad_begin == 0;
}

// Lines are quicker together. So a task is a thread's whole share, or an equal part of that which
// gives each call several.
int64_t LinesPerTask(const WindowIndirection& lines, int threads) {
  const int64_t share = CeilDivide(lines.line_count(), threads);
  return CeilDivide(share, std::max<int64_t>(share / (7 * lines.axes[1].dilation), 1));
}

// Gives the microkernel several lines at a time. They are a dilation apart, so that their windows
// share rows.
void SlideOverLines(const DepthwiseLoop& loop, const char* input, DepthwiseLine& line,
                    Region region) {
  const WindowIndirection& lines = loop.lines;
  const auto& [d, h, w] = lines.axes;
  const Epilogue epilogue = line.epilogue;
  const int64_t pixel_bytes = lines.channels * lines.element_bytes;
  std::array<const char*, 2 * kMostSlidingLines + 3> rows;
  line.window = {rows.data(), h.kernel,   lines.channels, w.input, w.kernel,
                 w.stride,    w.dilation, w.pad_begin,    0,       w.output};
  line.line_step = h.dilation * w.output * pixel_bytes;
  const int64_t last = std::min(region.end * loop.lines_per_task, lines.line_count());
  for (int64_t first = region.begin * loop.lines_per_task, count = 0; first < last;
       first += count) {
    const int64_t image = first / h.output;
    const int64_t y = first - image * h.output;
    count = std::min({last - first, h.output - y, kMostSlidingLines * h.dilation});
    for (int64_t phase = 0; phase < std::min(count, h.dilation); ++phase) {
      line.lines = CeilDivide(count - phase, h.dilation);
      for (int64_t i = 0; i < (line.lines - 1) * h.stride + h.kernel; ++i) {
        const int64_t row = h.Tap(y + phase, i);
        rows[i] = row >= 0 && row < h.input
                      ? input + (image * h.input + row) * w.input * pixel_bytes
                      : nullptr;
      }
      line.epilogue = Shifted(epilogue, (first + phase) * w.output * pixel_bytes);
      loop.microkernel->run(line);
    }
  }
}

}  // namespace

bool CanSlide(const std::array<WindowAxis, Window::kAxes>& axes, const Target& target) {
  const auto& [d, h, w] = axes;
  return (w.kernel == 3 || w.kernel == 5) && d.kernel * h.kernel == w.kernel &&
         (w.stride == 1 || (w.stride == 2 && w.dilation == 1)) &&
         (!IsArm(target) || w.pad_begin <= (w.kernel - w.stride) * w.dilation);
}

uint64_t DepthwiseWeightBytes(DepthwiseType type, int64_t channels, int64_t taps, int64_t width) {
  using enum DepthwiseType;
  return 4 * (JoinsRows(type) ? CeilDivide(taps / width, type == kInt8 ? 4 : 2) * width * channels
                              : CeilDivide(channels * taps, type == kF32 ? 1 : 2));
}

void DepthwiseLoop::SplitFor(const Target& target) {
  const auto& [d, h, w] = lines.axes;
  lines.SplitAmong(target.threads);
  if (!IsArm(target) && slides && lines.pieces == 1 && IsPlanar(d) && h.stride == w.stride &&
      (h.stride == 1 || h.dilation == 1)) {
    lines_per_task = LinesPerTask(lines, target.threads);
  }
}

int64_t DepthwiseLoop::task_cost() const {
  const auto& [d, h, w] = lines.axes;
  return std::max<int64_t>(lines_per_task, 1) *
         lines.TaskCost((2 * d.kernel * h.kernel * w.kernel + 8) *
                        CeilDivide(lines.channels, microkernel->channels));
}

void DepthwiseLoop::Run(const char* input, DepthwiseLine& line, Region region) const {
  line.slides = slides;
  line.lines = 1;
  if (lines_per_task > 0) return SlideOverLines(*this, input, line, region);
  const Epilogue epilogue = line.epilogue;
  const auto convolve = microkernel->run;
  lines.ForEach(input, region, [&](const WindowIndirection::Line& next) {
    line.window = next.window;
    line.epilogue = epilogue;
    Shift(line.epilogue, next.output_index * output_bytes);
    convolve(line);
  });
}

}  // namespace strop::simd
