#pragma once

#include "runtime/api/handles.h"

namespace strop::api {

// If the options name a tuning cache, reads it into their lowering options.
void ApplyTuningCache(const ModelDefinition& model, strop_options& options);

}  // namespace strop::api
