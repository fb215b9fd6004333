// Conv and ConvTranspose, with the epilogue of activation.h.
#pragma once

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

struct ConvParams {
  ConvGeometry geometry;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(activation);
  }
};

struct ConvTransposeParams {
  ConvGeometry geometry;
  TransposedOutput output;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Include(geometry);
    fields.Include(output);
    fields.Include(activation);
  }
};

namespace op {
inline constexpr Op<ConvParams> kConv("Conv");
inline constexpr Op<ConvTransposeParams> kConvTranspose("ConvTranspose");
}  // namespace op

// Transposed or not, in floats or integers.
inline bool IsConvolution(const OpDef& op) {
  return op.Computes(op::kConv) || op.Computes(op::kConvTranspose);
}

}  // namespace strop
