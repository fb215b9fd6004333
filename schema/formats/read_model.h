#pragma once

#include "schema/formats/common/read_options.h"
#include "schema/graph/model_definition.h"

namespace strop {

// Refuses a file that begins like no model that ReadModel takes, and says what it seems to be.
absl::Status CheckModelStart(absl::string_view start);

// Reads .tflite, .onnx or .strop, told apart by content. Constants refer to `file`, and keep it
// alive.
absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options = {});

}  // namespace strop
