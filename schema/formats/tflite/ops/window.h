// What convolutions and pools share.
#pragma once

#include "schema/formats/tflite/operator.h"
#include "schema/ops/window.h"

namespace strop::tflite {

// Lists have one entry per spatial axis, height before width.
struct WindowOptions {
  wire::Padding padding = wire::Padding::Same;
  Dims strides;
  Dims dilations = {1, 1};
  // Empty where the weights give it.
  Dims kernel;
  wire::Activation activation = wire::Activation::None;

  int64_t tensor_rank() const { return std::ssize(strides) + 2; }
  absl::StatusOr<WindowParams> ToParams() const;
  // Applies the fused activation to a channels-first result, and transposes it to channels last.
  absl::StatusOr<Value*> Finish(Operator& op, Value* result) const;
};

}  // namespace strop::tflite
