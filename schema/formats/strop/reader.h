#pragma once

#include "schema/formats/common/read_options.h"
#include "schema/graph/model_definition.h"

namespace strop {

// Checks everything, and the weights' checksums if the options say so. Constants refer to `file`,
// and keep it alive.
absl::StatusOr<ModelDefinition> ReadStrop(const Bytes& file, const ReadOptions& options = {});

}  // namespace strop
