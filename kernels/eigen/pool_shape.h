// The sizes of a pool over a channels-last tensor. Its tasks are the output's pixels.
#pragma once

#include "schema/graph/problem.h"
#include "schema/ops/window.h"

namespace strop {

struct PoolShape {
  explicit PoolShape(const Problem& problem)
      : window(Window::Of(problem)),
        channels(problem.input().dims[1]),
        image_size(window.Volume(&WindowAxis::input) * channels),
        pixels(window.Volume(&WindowAxis::output)) {}

  Window window;
  int64_t channels;
  int64_t image_size;
  // Of one output image.
  int64_t pixels;
};

}  // namespace strop
