#include "kernels/simd/convolution_shape.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/core/constant_inputs.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"

namespace strop::simd {
namespace {

// Whether the axis is that of a 1x1 convolution: output i reads only input i.
bool IsPointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.pad_begin == 0 && axis.input == axis.output &&
         (axis.stride == 1 || axis.output == 1);
}

// Makes the last axis as long as possible, so that GEMM blocks have more rows in a line. Axes of
// size 1 move to the front, and adjacent pointwise axes merge. Moving the last axis changes how
// the weights are packed, so only the last `fixed_axes` may go that way.
void LengthenLines(ConvolutionShape& shape, int fixed_axes) {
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
    if (round <= fixed_axes && IsPointwise(axes[2]) && axes[2].output == 1) {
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
}

void SetOutputSteps(ConvolutionShape& shape, const Operand& output) {
  const auto& [d, h, w] = shape.axes;
  const int64_t channels = output.pitch != 0 ? output.pitch : shape.groups * shape.group_out;
  shape.output_steps = {h.output * w.output * channels, w.output * channels, channels};
  shape.output_image_step = d.output * shape.output_steps[0];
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
  SetOutputSteps(shape, problem.output());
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

ConvolutionParts::ConvolutionParts(const Problem& convolution)
    : whole_(WholeShape(convolution)),
      is_transposed_(convolution.op->Computes(op::kConvTranspose)) {
  whole_.weights.column = (is_transposed_ ? 1 : whole_.group_in) * whole_.taps();
  whole_.weights.row[3] = (is_transposed_ ? whole_.group_out : 1) * whole_.taps();
  const Operand& output = convolution.output();
  for (int64_t axis = 2; axis < output.rank(); ++axis) {
    const auto after = static_cast<int>(output.rank() - 1 - axis);
    if (output.IsDynamic(axis) || convolution.input().IsDynamic(axis)) fixed_axes_ = after;
    if (!is_transposed_) continue;
    const WindowAxis& window = whole_.axes[Window::kAxes - 1 - after];
    phases_[Window::kAxes - 1 - after] =
        output.IsDynamic(axis) ? window.stride : std::min(window.stride, window.output);
  }
}

ConvolutionParts::ConvolutionParts(const GemmShape& gemm)
    : whole_{.group_in = gemm.k,
             .group_out = gemm.n,
             .axes = {{{}, {}, {.input = gemm.m, .output = gemm.m}}},
             .output_steps = {0, 0, gemm.n},
             .weights = {.column = gemm.b.column, .row = {0, 0, 0, gemm.b.row}}},
      is_matrix_(true) {}

void ConvolutionParts::AssumeNominalSizes(const Problem& problem) {
  if (is_matrix_) {
    constexpr int64_t kSide = 64;
    const Operand& b = problem.input(kWeightsInput);
    const bool b_is_transposed = problem.Is(op::kGemm) && problem.params.Get<GemmParams>().trans_b;
    const int64_t k_axis = b_is_transposed ? 1 : std::max<int64_t>(b.rank() - 2, 0);
    if (problem.input().dynamic_axes != 0) whole_.axes[2] = {.input = kSide, .output = kSide};
    if (b.IsDynamic(k_axis)) whole_.group_in = kSide;
    if (b.IsDynamic(b_is_transposed ? 0 : k_axis + 1)) whole_.group_out = kSide;
    return;
  }
  const Operand& output = problem.output();
  if (output.IsDynamic(0)) whole_.batch = 1;
  const int64_t size = NominalSize(output.rank() - 2);
  for (int64_t axis = 2; axis < output.rank(); ++axis) {
    if (!output.IsDynamic(axis)) continue;
    WindowAxis& window = whole_.axes[Window::kAxes - output.rank() + axis];
    const int64_t reach =
        (size - 1) * window.stride + window.span() - window.pad_begin - window.pad_end;
    (is_transposed_ ? window.input : window.output) = size;
    (is_transposed_ ? window.output : window.input) = std::max(reach, window.stride);
  }
  SetOutputSteps(whole_, output);
}

ConvolutionShape ConvolutionParts::At(int64_t index) const {
  ConvolutionShape shape = whole_;
  for (int axis = Window::kAxes - 1; is_transposed_ && axis >= 0; --axis) {
    KeepPhase(shape, axis, index % phases_[axis]);
    index /= phases_[axis];
  }
  if (!is_matrix_) LengthenLines(shape, fixed_axes_);
  return shape;
}

absl::Status CheckWinogradMayRound(const Problem& convolution) {
  const Constant& weights = convolution.input(kWeightsInput).constant;
  if (!weights) return Unsupported("the weights are not a constant");
  if (convolution.strictness.direct_sums) {
    return Unsupported("its rounding could change a later comparison, cast or divisor");
  }
  if (AreDesignedFilters(weights)) {
    return Unsupported("it would round sums that these weights make exact");
  }
  return absl::OkStatus();
}

bool ConvolutionShape::reads_padding() const {
  return std::ranges::any_of(axes, [](const WindowAxis& axis) {
    return axis.Tap(0, 0) < 0 || axis.Tap(axis.output - 1, axis.kernel - 1) >= axis.input;
  });
}

}  // namespace strop::simd
