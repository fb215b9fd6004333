#include "schema/ops/window.h"

#include <algorithm>

#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/pooling.h"

namespace strop {
namespace {

// Keeps every product of two window numbers, or of one and a size, inside 64 bits.
constexpr int64_t kLargestWindowNumber = 1 << 22;

using AutoPad = WindowParams::AutoPad;

// What decides the window of any convolution or pool.
struct WindowOptions {
  WindowOptions(const OpDef& op, const Params& params)
      : window(params.Get<WindowParams>()),
        has_weights(IsConvolution(op)),
        ceil_mode(!has_weights && params.Get<PoolParams>().ceil_mode),
        transposed(op.Computes(op::kConvTranspose) ? &params.Get<TransposedOutput>() : nullptr) {}

  bool has_output_shape() const {
    return transposed != nullptr && !transposed->output_shape.empty();
  }

  const WindowParams& window;
  bool has_weights;
  bool ceil_mode;
  // Null unless it is a transposed convolution.
  const TransposedOutput* transposed;
};

int64_t EntryOr(const Dims& list, size_t index, int64_t usual) {
  return list.empty() ? usual : list[index];
}

// Everything but the sizes, with the pads as the parameters give them.
WindowAxis AxisFromParams(const WindowParams& window, int64_t axis, int64_t rank) {
  const bool explicit_pads = window.auto_pad == AutoPad::kExplicit;
  return {.stride = EntryOr(window.strides, axis, 1),
          .dilation = EntryOr(window.dilations, axis, 1),
          .pad_begin = explicit_pads ? EntryOr(window.pads, axis, 0) : 0,
          .pad_end = explicit_pads ? EntryOr(window.pads, rank + axis, 0) : 0};
}

absl::Status CheckList(const Dims& list, absl::string_view name, int64_t length, int64_t least) {
  if (list.empty()) return absl::OkStatus();
  if (std::ssize(list) != length) {
    return Invalid(name, " has ", list.size(), " entries, and the input calls for ", length);
  }
  for (const int64_t entry : list) {
    if (entry < least || entry > kLargestWindowNumber) {
      return Invalid(name, " holds ", entry, ", which is not in ", least, "..",
                     kLargestWindowNumber);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Dim> SlidingOutput(const WindowOptions& options, const WindowAxis& axis,
                                  const Dim& input, const Dim& span) {
  if (options.window.pads_to_same_size()) return CeilDivide(input, Dim(axis.stride));
  const Dim room = input + axis.pad_begin + axis.pad_end - span;
  Dim output = FloorDivide(room, Dim(axis.stride)) + 1;
  if (options.ceil_mode) {
    // A last window that would start past the input is dropped.
    const Dim rounded_up = CeilDivide(room, Dim(axis.stride)) + 1;
    const Dim starts = CeilDivide(input + axis.pad_begin, Dim(axis.stride));
    if (rounded_up.is_constant() && starts.is_constant()) {
      output = rounded_up.value() - (rounded_up.value() > starts.value() ? 1 : 0);
    } else {
      output = Dim::Unknown();
    }
  }
  if (output.is_constant() && output.value() < 1 && input != 0) {
    return Invalid("a window of ", span.ToString(), " does not fit in a padded size of ",
                   (room + span).ToString());
  }
  return output.is_constant() ? std::max<int64_t>(output.value(), 0) : output;
}

// A transposed convolution's output size, before its pads are cropped.
Dim UncutSize(const WindowOptions& options, const WindowAxis& axis, int64_t index, const Dim& input,
              const Dim& span) {
  return (input - 1) * axis.stride + span + EntryOr(options.transposed->output_padding, index, 0);
}

}  // namespace

absl::StatusOr<Shape> InferWindowOutput(const Inference& node) {
  const WindowOptions options(*node.node().op, node.node().params);
  const WindowParams& params = options.window;
  const int64_t rank = node.rank() - 2;
  if (rank < 1 || rank > Window::kAxes) {
    return Unsupported("the input has the shape ", ToString(node.shape()),
                       ", not batch, channels and 1 to 3 spatial axes");
  }
  STROP_RETURN_IF_ERROR(CheckList(params.dilations, "dilations", rank, 1));
  STROP_RETURN_IF_ERROR(CheckList(params.kernel_shape, "kernel_shape", rank, 1));
  STROP_RETURN_IF_ERROR(CheckList(params.strides, "strides", rank, 1));
  STROP_RETURN_IF_ERROR(CheckList(params.pads, "pads", 2 * rank, 0));
  if (const TransposedOutput* transposed = options.transposed) {
    STROP_RETURN_IF_ERROR(CheckList(transposed->output_padding, "output_padding", rank, 0));
    STROP_RETURN_IF_ERROR(CheckList(transposed->output_shape, "output_shape", rank, 1));
  }
  const bool has_weights = options.has_weights;
  if (!has_weights && params.kernel_shape.empty()) return Invalid("kernel_shape is missing");

  Shape sizes;
  for (int64_t i = 0; i < rank; ++i) {
    const Dim kernel = has_weights ? node.shape(1)[2 + i] : params.kernel_shape[i];
    if (kernel == 0) return Invalid("the weights are empty");
    if (!params.kernel_shape.empty() && Differ(kernel, params.kernel_shape[i])) {
      return Invalid("kernel_shape is ", ToString(params.kernel_shape),
                     ", but the weights have the shape ", ToString(node.shape(1)));
    }
    const WindowAxis axis = AxisFromParams(params, i, rank);
    const Dim& input = node.shape()[2 + i];
    const Dim span = (kernel - 1) * axis.dilation + 1;
    if (options.transposed == nullptr) {
      STROP_ASSIGN_OR_RETURN(sizes.emplace_back(), SlidingOutput(options, axis, input, span));
    } else if (options.has_output_shape()) {
      sizes.emplace_back(options.transposed->output_shape[i]);
    } else if (options.window.pads_to_same_size()) {
      sizes.push_back(input * axis.stride);
    } else {
      sizes.push_back(UncutSize(options, axis, i, input, span) - axis.pad_begin - axis.pad_end);
    }
  }
  return sizes;
}

Window Window::Of(const Problem& problem) {
  const WindowOptions options(*problem.op, problem.params);
  const WindowParams& params = options.window;
  Window window;
  window.rank = static_cast<int>(problem.input().rank()) - 2;
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis& axis = window.axes[kAxes - window.rank + i];
    axis = AxisFromParams(params, i, window.rank);
    axis.input = problem.input().dims[2 + i];
    axis.output = problem.output().dims[2 + i];
    axis.kernel =
        options.has_weights ? problem.input(kWeightsInput).dims[2 + i] : params.kernel_shape[i];
    const bool odd_at_end = params.auto_pad == AutoPad::kSameUpper;
    const auto split = [&](int64_t total) {
      total = std::max<int64_t>(total, 0);
      axis.pad_begin = odd_at_end ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
    };
    if (options.transposed != nullptr) {
      if (options.window.pads_to_same_size() || options.has_output_shape()) {
        split(UncutSize(options, axis, i, axis.input, axis.span()).value() - axis.output);
      }
      axis.pad_end = (axis.input - 1) * axis.stride + axis.span() - axis.pad_begin - axis.output;
    } else if (options.window.pads_to_same_size()) {
      split((axis.output - 1) * axis.stride + axis.span() - axis.input);
    }
  }
  return window;
}

Dims Window::Get(int64_t WindowAxis::*field) const {
  Dims values;
  for (int i = kAxes - rank; i < kAxes; ++i) values.push_back(axes[i].*field);
  return values;
}

}  // namespace strop
