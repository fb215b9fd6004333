// Operators that put the contents of sliding windows back into an image.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/ops/window.h"

namespace strop {

struct Col2ImParams {
  std::optional<Dims> dilations;
  std::optional<Dims> pads;
  std::optional<Dims> strides;

  void Describe(Fields& fields) {
    fields.Add("dilations", dilations);
    fields.Add("pads", pads);
    fields.Add("strides", strides);
  }
};

struct MaxUnpoolParams {
  Dims kernel_shape;
  std::optional<Dims> pads;
  std::optional<Dims> strides;

  void Describe(Fields& fields) {
    fields.Require("kernel_shape", kernel_shape);
    fields.Add("pads", pads);
    fields.Add("strides", strides);
  }
};

namespace op {
inline constexpr Op<Col2ImParams> kCol2Im("Col2Im", OnnxSince{1});
// The indices count through the whole output, whether or not output_shape is given.
inline constexpr Op<MaxUnpoolParams> kMaxUnpool("MaxUnpool");
}  // namespace op

using FoldedAxes = absl::InlinedVector<WindowAxis, Window::kAxes>;

// The window that Col2Im or MaxUnpool undoes: `block` is its size, and `params` gives strides,
// dilations and pads. `input` and `output` are left to the caller. Allocates nothing.
absl::StatusOr<FoldedAxes> FoldedWindow(const Col2ImParams& params, DimSpan block);

// How many positions the window takes along an image axis of this size.
Dim WindowPlaces(const WindowAxis& axis, const Dim& size);

}  // namespace strop
