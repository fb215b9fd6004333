// A model's inputs, outputs and metadata, as ONNX Runtime would describe them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "apps/drop_in/onnxruntime/model_metadata.h"
#include "apps/drop_in/onnxruntime/session_options.h"
#include "apps/drop_in/onnxruntime/type_info.h"
#include "apps/drop_in/onnxruntime/value.h"
#include "strop/strop.hpp"

namespace strop::ort {

struct PortDescription {
  std::string name;
  // What clients see. Its `tensor.type` is that of Strop's port, even for a sequence.
  OrtTypeInfo type;
  // Set for a ZipMap output, which in Strop is a tensor with one column for each key.
  std::shared_ptr<const Tensor> keys;
};

// In the order of Strop's ports.
struct PortList {
  std::vector<PortDescription> ports;
  std::map<std::string, size_t, std::less<>> positions;
};

struct ModelDescription {
  PortList inputs;
  PortList outputs;
  // Inputs with a default, which are constants in Strop.
  std::vector<std::string> initializers;
  OrtModelMetadata metadata;

  // Both fail for a name that is null or unknown.
  size_t FindInput(const char* name) const;
  size_t FindOutput(const char* name) const;
};

// A .tflite file is described by its ports.
ModelDescription Describe(const Model& model, const DimensionOverrides& overrides);

}  // namespace strop::ort
