#pragma once

#include "schema/formats/read_options.h"
#include "schema/graph/model_definition.h"

namespace strop {

// Reads .tflite, .onnx or .strop, told apart by content. Constants refer to `file`, and keep it
// alive. For any other file the error says what it seems to be.
absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options = {});

}  // namespace strop
