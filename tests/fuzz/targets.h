// One function for each kind of file that Strop reads. Any bytes must give a status.
#pragma once

#include <map>
#include <string>

#include "schema/graph/model_definition.h"

namespace strop::fuzz {

using Target = absl::Status (*)(absl::string_view file);

// By name: cache, npy, onnx, replay, strop and tflite.
const std::map<std::string, Target>& Targets();

// What the cache target applies its tuning results to.
ModelDefinition TunableModel();

}  // namespace strop::fuzz
