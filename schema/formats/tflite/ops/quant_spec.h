#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// The GEMM of a FULLY_CONNECTED whose options have a quant_spec: a FlexBuffers map that names
// arithmetic other than the usual. Specs that are not known are refused.
absl::StatusOr<Value*> DenseBySpec(Operator& op, absl::string_view spec, Value* bias);

}  // namespace strop::tflite
