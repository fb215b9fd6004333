#pragma once

#include <algorithm>

#include "schema/ops/convolution.h"
#include "schema/ops/window.h"

namespace strop {

// The sizes of a convolution, transposed or not, in floats or integers.
struct ConvolutionShape {
  // One pixel of one channel.
  ConvolutionShape() = default;
  explicit ConvolutionShape(const Problem& problem)
      : window(Window::Of(problem)),
        images(problem.input().dims[0]),
        groups(problem.params.Get<ConvGeometry>().group),
        channels_in(problem.input().dims[1]),
        channels_out(problem.output().dims[1]),
        group_in(channels_in / groups),
        group_out(channels_out / groups),
        taps(window.Volume(&WindowAxis::kernel)),
        pixels_in(window.Volume(&WindowAxis::input)),
        pixels_out(window.Volume(&WindowAxis::output)) {}

  // Each output pixel reads just the input pixel at its own place.
  bool IsPointwise() const {
    return std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
    });
  }

  bool IsDepthwise() const { return group_in == 1 && groups > 1; }

  Window window;
  int64_t images = 1, groups = 1, channels_in = 1, channels_out = 1, group_in = 1, group_out = 1;
  int64_t taps = 1, pixels_in = 1, pixels_out = 1;
};

}  // namespace strop
