#pragma once

#include <string>
#include <vector>

#include "schema/formats/common/read_options.h"
#include "schema/graph/model_definition.h"

namespace strop {

// Constants refer to `file`, and keep it alive.
absl::StatusOr<ModelDefinition> ReadTflite(const Bytes& file, const ReadOptions& options = {});

// Sorted names, such as "CONV_2D" and "MaxUnpooling2D".
struct TfliteOperators {
  std::vector<std::string> builtin;
  std::vector<std::string> custom;
};

TfliteOperators SupportedTfliteOperators();

}  // namespace strop
