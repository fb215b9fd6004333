// One description for all that DirectConvolution runs: a convolution, one phase of a transposed
// convolution, or a GEMM, which is a 1x1 convolution with a pixel for each row.
#pragma once

#include <vector>

#include "kernels/simd/packed_weights.h"
#include "schema/ops/matrix.h"
#include "schema/ops/window.h"

namespace strop::simd {

// The input is dense, with channels last unless `plain_input`. Pads may be negative, and a kernel
// may have no taps.
struct ConvolutionShape {
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t group_in = 1;
  int64_t group_out = 1;
  std::array<WindowAxis, Window::kAxes> axes;
  bool plain_input = false;
  // Where the output lies, in elements: its start, the step from image to image, and the step along
  // each axis.
  int64_t output_start = 0;
  int64_t output_image_step = 0;
  std::array<int64_t, Window::kAxes> output_steps{};
  WeightSteps weights;

  static ConvolutionShape OfConvolution(const Problem& problem);
  // A transposed convolution as ordinary ones (the sub-pixel decomposition). There is one for each
  // phase, which is an output position modulo the strides.
  static std::vector<ConvolutionShape> OfTransposed(const Problem& problem);
  // One matrix multiplication of the batch. The rows of `a` must be contiguous.
  static ConvolutionShape OfGemm(const GemmShape& gemm);

  int64_t channels_in() const { return groups * group_in; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t output_pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }
  int64_t input_pixels() const { return batch * axes[0].input * axes[1].input * axes[2].input; }
  bool reads_padding() const;
};

}  // namespace strop::simd
