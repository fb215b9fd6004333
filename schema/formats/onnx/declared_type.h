#pragma once

#include "absl/strings/string_view.h"

#include "schema/graph/onnx_source.h"

namespace strop::onnx {

// Reads a TypeProto of any kind, to report it. Throws as the other parsers of messages do.
OnnxPort ParseDeclaredType(absl::string_view bytes);

}  // namespace strop::onnx
