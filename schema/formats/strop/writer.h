#pragma once

#include <string>

#include "schema/graph/model_definition.h"

namespace strop {

// Writes a .strop file, with one constant in memory at a time. The same model gives the same bytes.
// After any failure `path` holds what it held before.
absl::Status WriteStrop(const ModelDefinition& model, const std::string& path);

}  // namespace strop
