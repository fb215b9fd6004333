// One description for all that DirectConvolution runs: a convolution, one phase of a transposed
// convolution, or a GEMM, which is a 1x1 convolution with a pixel for each row.
#pragma once

#include <array>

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

  int64_t channels_in() const { return groups * group_in; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t output_pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }
  int64_t input_pixels() const { return batch * axes[0].input * axes[1].input * axes[2].input; }
  bool reads_padding() const;
};

// A problem as a list of such shapes. A transposed convolution has one for each phase, which is an
// output position modulo the strides (the sub-pixel decomposition). Any other problem has just one.
// The sizes of dynamic axes change neither their number nor which taps lie side by side.
class ConvolutionParts {
 public:
  explicit ConvolutionParts(const Problem& convolution);
  // One matrix multiplication of the batch. The rows of `a` must be contiguous.
  explicit ConvolutionParts(const GemmShape& gemm);

  // Gives the problem's dynamic axes typical sizes, to choose what must suit them all.
  void AssumeNominalSizes(const Problem& problem);

  const ConvolutionShape& whole() const { return whole_; }
  int64_t count() const { return phases_[0] * phases_[1] * phases_[2]; }
  // It has no output pixels if a dynamic axis is too short to reach its phase.
  ConvolutionShape At(int64_t index) const;

 private:
  ConvolutionShape whole_;
  bool is_matrix_ = false;
  bool is_transposed_ = false;
  std::array<int64_t, Window::kAxes> phases_ = {1, 1, 1};
  // How many of the last axes have the same size in every binding.
  int fixed_axes_ = Window::kAxes;
};

// Declines a convolution whose weights are no constant, or whose sums must be exact.
absl::Status CheckWinogradMayRound(const Problem& convolution);

// The size that a dynamic spatial axis is assumed to have, in a window of this rank.
constexpr int64_t NominalSize(int64_t window_rank) { return window_rank == 1 ? 256 : 32; }

}  // namespace strop::simd
