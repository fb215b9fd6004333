#pragma once

#include <map>
#include <string>

#include "schema/formats/onnx/tensors.h"

namespace strop::onnx {

// A node's attributes as a FlexBuffers map, which is how TFLite gives a custom operator its
// options. Lists are untyped vectors. A tensor is a map of `type` (ONNX's number), `dims` and a
// blob `data`.
absl::StatusOr<std::string> AsFlexBuffer(
    const std::map<absl::string_view, const AttributeProto*>& attributes, TensorReader& tensors);

}  // namespace strop::onnx
