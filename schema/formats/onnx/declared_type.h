#pragma once

#include "absl/strings/string_view.h"

#include "schema/formats/onnx/messages.h"

namespace strop::onnx {

// Reads a TypeProto of any kind into `info`: what importing needs, and what is only reported.
// Throws as the other parsers of messages do.
void ParseType(absl::string_view bytes, ValueInfoProto& info);

}  // namespace strop::onnx
