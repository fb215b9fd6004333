#pragma once

#include <string>
#include <vector>

#include "schema/formats/common/read_options.h"
#include "schema/graph/model_definition.h"

namespace strop {

// Constants refer to `file`, and keep it alive.
absl::StatusOr<ModelDefinition> ReadOnnx(const Bytes& file, const ReadOptions& options = {});

// Sorted: "Abs", ..., and with a domain "com.microsoft.FusedConv".
std::vector<std::string> SupportedOnnxOperators();

}  // namespace strop
