#include "schema/formats/tflite/ops/window.h"

#include "schema/ops/window.h"

namespace strop::tflite {

absl::StatusOr<WindowParams> WindowOptions::ToParams() const {
  if (padding != wire::Padding::Same && padding != wire::Padding::Valid) {
    return Invalid("the padding is neither SAME nor VALID");
  }
  using enum WindowParams::AutoPad;
  return WindowParams{.auto_pad = padding == wire::Padding::Same ? kSameUpper : kExplicit,
                      .dilations = dilations,
                      .kernel_shape = kernel,
                      .strides = strides};
}

absl::StatusOr<Value*> WindowOptions::Finish(Operator& op, Value* result) const {
  STROP_ASSIGN_OR_RETURN(result, op.Activate(result, activation));
  return op.ChannelsLast(result, tensor_rank());
}

}  // namespace strop::tflite
