// The sliding window of convolutions and pools. Tensors are N, C, then one to three spatial axes.
#pragma once

#include <array>
#include <vector>

#include "schema/ops/inference.h"
#include "schema/ops/problem.h"

namespace strop {

// One spatial axis. Tap t of the window at `position` lies at position * stride - pad_begin +
// t * dilation. The window slides over `input`, or over `output` for a transposed convolution,
// whose pads may be negative.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t Tap(int64_t position, int64_t tap) const {
    return position * stride - pad_begin + tap * dilation;
  }
  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

// Always depth, height and width: a window over fewer axes has trivial ones in front.
struct Window {
  static constexpr int kAxes = 3;
  int rank = 0;
  std::array<WindowAxis, kAxes> axes;

  // Resolves auto_pad and output_shape into explicit pads.
  static Window Of(const Problem& problem);

  // One field for each axis that the operator really has.
  Dims Get(int64_t WindowAxis::*field) const;
  int64_t Volume(int64_t WindowAxis::*field) const { return ElementCount(Get(field)); }
};

// auto_pad, dilations, kernel_shape, pads and strides.
std::vector<AttributeDef> WindowAttributes();

// Checks the attributes, and gives the output's spatial sizes. An operator that has
// `output_padding` is transposed, and one without `kernel_shape` takes it from input 1.
absl::StatusOr<Shape> InferWindowOutput(const Inference& node);

}  // namespace strop
