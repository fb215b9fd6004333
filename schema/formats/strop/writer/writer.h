#pragma once

#include <string>

#include "schema/graph/model_definition.h"
#include "schema/graph/stored_plan.h"

namespace strop {

// Writes a .strop file, with one constant in memory at a time. The same model gives the same bytes.
// After any failure `path` holds what it held before. The file gets `plans`, not the model's own.
absl::Status WriteStrop(const ModelDefinition& model, const std::string& path,
                        absl::Span<const StoredPlan> plans = {});

// The same without plans, as the file's bytes.
absl::StatusOr<Bytes> StropFileInMemory(const ModelDefinition& model);

}  // namespace strop
