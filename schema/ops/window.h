// The sliding window of convolutions and pools. Tensors are N, C, then one to three spatial axes.
#pragma once

#include <array>
#include <vector>

#include "schema/graph/inference.h"
#include "schema/graph/problem.h"

namespace strop {

// An empty list means the default on every axis.
struct WindowParams {
  enum class AutoPad : uint8_t { kExplicit, kSameUpper, kSameLower, kValid };

  AutoPad auto_pad = AutoPad::kExplicit;
  Dims dilations;
  // A convolution may leave it to its weights' shape.
  Dims kernel_shape;
  // Each axis' padding at the beginning, then each one's at the end.
  Dims pads;
  Dims strides;

  bool pads_to_same_size() const {
    return auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower;
  }
  void Describe(Fields& fields) {
    static constexpr absl::string_view kAutoPadNames[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER",
                                                          "VALID"};
    fields.OneOf("auto_pad", auto_pad, kAutoPadNames);
    fields.Add("dilations", dilations);
    fields.Add("kernel_shape", kernel_shape);
    fields.Add("pads", pads);
    fields.Add("strides", strides);
  }
};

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

// For a convolution or a pool: checks the window's parameters, and gives the output's spatial
// sizes.
absl::StatusOr<Shape> InferWindowOutput(const Inference& node);

}  // namespace strop
