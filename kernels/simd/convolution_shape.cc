#include "kernels/simd/convolution_shape.h"

#include <algorithm>
#include <numeric>

#include "schema/ops/convolution.h"

namespace strop::simd {
namespace {

// Whether the axis is that of a 1x1 convolution: output i reads only input i.
bool IsPointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.pad_begin == 0 && axis.input == axis.output &&
         (axis.stride == 1 || axis.output == 1);
}

// Makes the last axis as long as possible, so that GEMM blocks have more rows in a line. Axes of
// size 1 move to the front, and adjacent pointwise axes merge.
ConvolutionShape WithLongLines(ConvolutionShape shape) {
  auto& axes = shape.axes;
  const auto drop = [&](int axis) {
    for (int i = axis; i > 0; --i) {
      axes[i] = axes[i - 1];
      shape.output_steps[i] = shape.output_steps[i - 1];
      shape.weights.row[i] = shape.weights.row[i - 1];
    }
    axes[0] = {};
  };
  const auto merges = [&](int64_t outer_step) {
    return IsPointwise(axes[2]) && outer_step == axes[2].output * shape.output_steps[2];
  };
  const auto lengthen = [&](int64_t factor) {
    axes[2] = {.input = axes[2].input * factor, .output = axes[2].output * factor};
  };
  for (int round = 1; round < Window::kAxes; ++round) {
    if (IsPointwise(axes[2]) && axes[2].output == 1) {
      drop(2);
    } else if (IsPointwise(axes[1]) && merges(shape.output_steps[1])) {
      lengthen(axes[1].output);
      drop(1);
    }
  }
  if (IsPointwise(axes[0]) && IsPointwise(axes[1]) && !shape.plain_input &&
      axes[0].output * axes[1].output == 1 && merges(shape.output_image_step)) {
    lengthen(std::exchange(shape.batch, 1));
  }
  return shape;
}

// The shape with the operator's own window. The caller adds the weights' steps between channels,
// which differ for a transposed convolution.
ConvolutionShape WholeShape(const Problem& problem) {
  const int64_t groups = problem.params.Get<ConvGeometry>().group;
  const int64_t channels = problem.output().dims[1];
  ConvolutionShape shape{.batch = problem.input().dims[0],
                         .groups = groups,
                         .group_in = problem.input().dims[1] / groups,
                         .group_out = channels / groups,
                         .axes = Window::Of(problem).axes};
  const Operand& input = problem.input();
  shape.plain_input = !SameBytes(input.dims, input.layout, Layout::ChannelsLast(input.rank()));
  const auto& [d, h, w] = shape.axes;
  shape.output_steps = {h.output * w.output * channels, w.output * channels, channels};
  shape.output_image_step = d.output * shape.output_steps[0];
  shape.weights = {.group = shape.group_in * shape.group_out * shape.taps(),
                   .row = {h.kernel * w.kernel, w.kernel, 1}};
  return shape;
}

// Restricts one axis of a transposed convolution to the outputs phase + n * stride. The taps that
// reach those are evenly spaced, and in reverse order they form an ordinary convolution of stride
// 1.
void KeepPhase(ConvolutionShape& shape, int index, int64_t phase) {
  const WindowAxis axis = shape.axes[index];
  const int64_t divisor = std::gcd(axis.stride, axis.dilation);
  const int64_t tap_step = axis.stride / divisor;
  const auto reach = [&](int64_t tap) { return phase + axis.pad_begin - tap * axis.dilation; };
  int64_t last = axis.kernel - 1;
  while (last >= 0 && reach(last) % axis.stride != 0) --last;
  shape.axes[index] = {.input = axis.input,
                       .output = CeilDivide(axis.output - phase, axis.stride),
                       .kernel = last < 0 ? 0 : last / tap_step + 1,
                       .dilation = axis.dilation / divisor,
                       .pad_begin = last < 0 ? 0 : -reach(last) / axis.stride};
  shape.output_start += phase * shape.output_steps[index];
  shape.output_steps[index] *= axis.stride;
  shape.weights.start += std::max<int64_t>(last, 0) * shape.weights.row[index];
  shape.weights.row[index] *= -tap_step;
}

}  // namespace

ConvolutionShape ConvolutionShape::OfConvolution(const Problem& problem) {
  ConvolutionShape shape = WholeShape(problem);
  shape.weights.column = shape.group_in * shape.taps();
  shape.weights.row[3] = shape.taps();
  return WithLongLines(shape);
}

std::vector<ConvolutionShape> ConvolutionShape::OfTransposed(const Problem& problem) {
  ConvolutionShape whole = WholeShape(problem);
  whole.weights.column = whole.taps();
  whole.weights.row[3] = whole.group_out * whole.taps();
  Dims counts;
  for (const WindowAxis& axis : whole.axes) counts.push_back(std::min(axis.stride, axis.output));
  std::vector<ConvolutionShape> phases;
  Dims phase(Window::kAxes, 0);
  do {
    ConvolutionShape shape = whole;
    for (int axis = 0; axis < Window::kAxes; ++axis) KeepPhase(shape, axis, phase[axis]);
    phases.push_back(WithLongLines(shape));
  } while (NextIndex(phase, counts));
  return phases;
}

ConvolutionShape ConvolutionShape::OfGemm(const GemmShape& gemm) {
  return {.group_in = gemm.k,
          .group_out = gemm.n,
          .axes = {{{}, {}, {.input = gemm.m, .output = gemm.m}}},
          .output_steps = {0, 0, gemm.n},
          .weights = {.column = gemm.b.column, .row = {0, 0, 0, gemm.b.row}}};
}

bool ConvolutionShape::reads_padding() const {
  return std::ranges::any_of(axes, [](const WindowAxis& axis) {
    return axis.Tap(0, 0) < 0 || axis.Tap(axis.output - 1, axis.kernel - 1) >= axis.input;
  });
}

}  // namespace strop::simd
