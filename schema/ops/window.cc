#include "schema/ops/window.h"

#include <algorithm>

namespace strop {
namespace {

// Keeps every product of two window numbers, or of one and a size, inside 64 bits.
constexpr int64_t kLargestWindowNumber = 1 << 22;

bool IsTransposed(const Attributes& attrs) { return attrs.Has("output_padding"); }

bool HasWeights(const Attributes& attrs) { return attrs.Has("group"); }

bool IsSame(const Attributes& attrs) { return attrs.String("auto_pad").starts_with("SAME"); }

// Empty and absent lists mean the default on every axis.
int64_t Entry(const Attributes& attrs, absl::string_view name, size_t index, int64_t usual) {
  return attrs.Has(name) && !attrs.Ints(name).empty() ? attrs.Ints(name)[index] : usual;
}

// Everything but the sizes, with the pads as the attribute gives them.
WindowAxis AxisFromAttributes(const Attributes& attrs, int64_t axis, int64_t rank) {
  const bool explicit_pads = attrs.String("auto_pad") == "NOTSET";
  return {.stride = Entry(attrs, "strides", axis, 1),
          .dilation = Entry(attrs, "dilations", axis, 1),
          .pad_begin = explicit_pads ? Entry(attrs, "pads", axis, 0) : 0,
          .pad_end = explicit_pads ? Entry(attrs, "pads", rank + axis, 0) : 0};
}

absl::Status CheckList(const Attributes& attrs, absl::string_view name, int64_t length,
                       int64_t least) {
  if (!attrs.Has(name) || attrs.Ints(name).empty()) return absl::OkStatus();
  const Dims& list = attrs.Ints(name);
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

absl::StatusOr<Dim> SlidingOutput(const Attributes& attrs, const WindowAxis& axis, const Dim& input,
                                  const Dim& span) {
  if (IsSame(attrs)) return CeilDivide(input, Dim(axis.stride));
  const Dim room = input + axis.pad_begin + axis.pad_end - span;
  Dim output = FloorDivide(room, Dim(axis.stride)) + 1;
  if (attrs.Has("ceil_mode") && attrs.Flag("ceil_mode")) {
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

// What a transposed convolution gives before its pads are cut off.
Dim UncutSize(const Attributes& attrs, const WindowAxis& axis, int64_t index, const Dim& input,
              const Dim& span) {
  return (input - 1) * axis.stride + span + Entry(attrs, "output_padding", index, 0);
}

bool HasOutputShape(const Attributes& attrs) {
  return attrs.Has("output_shape") && !attrs.Ints("output_shape").empty();
}

}  // namespace

std::vector<AttributeDef> WindowAttributes() {
  return {OneOf("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}),
          Defaulted("dilations", Dims{}), Defaulted("kernel_shape", Dims{}),
          Defaulted("pads", Dims{}), Defaulted("strides", Dims{})};
}

absl::StatusOr<Shape> InferWindowOutput(const Inference& node) {
  const Attributes& attrs = node.attrs();
  const int64_t rank = node.rank() - 2;
  if (rank < 1 || rank > Window::kAxes) {
    return Unsupported("the input has the shape ", ToString(node.shape()),
                       ", not batch, channels and 1 to 3 spatial axes");
  }
  for (const char* name : {"dilations", "kernel_shape", "strides"}) {
    STROP_RETURN_IF_ERROR(CheckList(attrs, name, rank, 1));
  }
  STROP_RETURN_IF_ERROR(CheckList(attrs, "pads", 2 * rank, 0));
  STROP_RETURN_IF_ERROR(CheckList(attrs, "output_padding", rank, 0));
  STROP_RETURN_IF_ERROR(CheckList(attrs, "output_shape", rank, 1));
  const bool has_weights = HasWeights(attrs);
  if (!has_weights && attrs.Ints("kernel_shape").empty()) return Invalid("kernel_shape is missing");

  Shape sizes;
  for (int64_t i = 0; i < rank; ++i) {
    const Dim kernel = has_weights ? node.shape(1)[2 + i] : attrs.Ints("kernel_shape")[i];
    if (kernel == 0) return Invalid("the weights are empty");
    if (!attrs.Ints("kernel_shape").empty() && Differ(kernel, attrs.Ints("kernel_shape")[i])) {
      return Invalid("kernel_shape is ", ToString(attrs.Ints("kernel_shape")),
                     ", but the weights have the shape ", ToString(node.shape(1)));
    }
    const WindowAxis axis = AxisFromAttributes(attrs, i, rank);
    const Dim& input = node.shape()[2 + i];
    const Dim span = (kernel - 1) * axis.dilation + 1;
    if (!IsTransposed(attrs)) {
      STROP_ASSIGN_OR_RETURN(sizes.emplace_back(), SlidingOutput(attrs, axis, input, span));
    } else if (HasOutputShape(attrs)) {
      sizes.emplace_back(attrs.Ints("output_shape")[i]);
    } else if (IsSame(attrs)) {
      sizes.push_back(input * axis.stride);
    } else {
      sizes.push_back(UncutSize(attrs, axis, i, input, span) - axis.pad_begin - axis.pad_end);
    }
  }
  return sizes;
}

Window Window::Of(const Problem& problem) {
  const Attributes& attrs = problem.attrs;
  Window window;
  window.rank = static_cast<int>(problem.input().rank()) - 2;
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis& axis = window.axes[kAxes - window.rank + i];
    axis = AxisFromAttributes(attrs, i, window.rank);
    axis.input = problem.input().dims[2 + i];
    axis.output = problem.output().dims[2 + i];
    axis.kernel = HasWeights(attrs) ? problem.input(kWeightsInput).dims[2 + i]
                                    : attrs.Ints("kernel_shape")[i];
    const bool odd_at_end = attrs.String("auto_pad") == "SAME_UPPER";
    const auto split = [&](int64_t total) {
      total = std::max<int64_t>(total, 0);
      axis.pad_begin = odd_at_end ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
    };
    if (IsTransposed(attrs)) {
      if (IsSame(attrs) || HasOutputShape(attrs)) {
        split(UncutSize(attrs, axis, i, axis.input, axis.span()).value() - axis.output);
      }
      axis.pad_end = (axis.input - 1) * axis.stride + axis.span() - axis.pad_begin - axis.output;
    } else if (IsSame(attrs)) {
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
