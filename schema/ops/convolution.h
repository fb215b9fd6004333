// Conv and ConvTranspose, with the epilogue of activation.h.
#pragma once

#include <vector>

#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/window.h"

namespace strop {

// What every convolution has, in floats or integers.
struct ConvGeometry {
  WindowParams window;
  int64_t group = 1;

  void Describe(Fields& fields) {
    fields.Include(window);
    fields.Add("group", group);
  }
};

// A stride leaves a transposed convolution's output size ambiguous. Either field settles it.
struct TransposedOutput {
  Dims output_padding;
  Dims output_shape;

  void Describe(Fields& fields) {
    fields.Add("output_padding", output_padding);
    fields.Add("output_shape", output_shape);
  }
};

// A fused PRelu: each output channel's negative results are multiplied by its slope.
struct ChannelSlopes {
  std::vector<float> values;

  // Files hold them only with Activation::has_slopes, so the struct that has both describes them.
  void Describe(Fields& /*fields*/) {}
  void DescribeWith(Activation& activation, Fields& fields) {
    fields.Include(*this);
    fields.AddIf(activation.has_slopes, "activation_slopes", values);
  }
};

struct ConvParams {
  ConvGeometry geometry;
  Activation activation;
  ChannelSlopes slopes;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(activation);
    slopes.DescribeWith(activation, fields);
  }
};

struct ConvTransposeParams {
  ConvGeometry geometry;
  TransposedOutput output;
  Activation activation;
  ChannelSlopes slopes;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(output);
    fields.Include(activation);
    slopes.DescribeWith(activation, fields);
  }
};

namespace op {
inline constexpr Op<ConvParams> kConv("Conv");
inline constexpr Op<ConvTransposeParams> kConvTranspose("ConvTranspose");
}  // namespace op

// Empty unless the parameters are those of a float convolution with a fused PRelu.
inline absl::Span<const float> SlopesOf(const Params& params) {
  const auto* slopes = params.Find<ChannelSlopes>();
  return slopes != nullptr ? slopes->values : absl::Span<const float>();
}

// Transposed or not, in floats or integers.
inline bool IsConvolution(const OpDef& op) {
  return op.Computes(op::kConv) || op.Computes(op::kConvTranspose);
}

}  // namespace strop
