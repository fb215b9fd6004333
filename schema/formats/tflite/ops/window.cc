#include "schema/formats/tflite/ops/window.h"

namespace strop::tflite {

absl::StatusOr<Attributes> WindowOptions::ToAttributes() const {
  if (padding != wire::Padding::Same && padding != wire::Padding::Valid) {
    return Invalid("the padding is neither SAME nor VALID");
  }
  return Attributes{{"auto_pad", padding == wire::Padding::Same ? "SAME_UPPER" : "NOTSET"},
                    {"dilations", dilations},
                    {"kernel_shape", kernel},
                    {"strides", strides}};
}

absl::StatusOr<Value*> WindowOptions::Finish(Operator& op, Value* result) const {
  STROP_ASSIGN_OR_RETURN(result, op.Activate(result, activation));
  return op.ChannelsLast(result, tensor_rank());
}

}  // namespace strop::tflite
