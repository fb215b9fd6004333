#include "apps/drop_in/onnxruntime/model_description.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "nlohmann/json.hpp"

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

using Json = nlohmann::json;
// The sizes that overrides gave to named dimensions.
using FixedSizes = std::map<std::string, int64_t>;

// Null if the file is not ONNX.
const Json* DeclarationOf(const Json& onnx, const char* list, size_t index) {
  return onnx.is_null() ? nullptr : &onnx.at(list).at(index);
}

OrtTensorTypeAndShapeInfo InfoOfPort(const PortInfo& port) {
  OrtTensorTypeAndShapeInfo info{.type = static_cast<ElementType>(port.type())};
  if (std::optional<std::vector<int64_t>> shape = port.shape()) {
    info.has_shape = true;
    info.shape = std::move(*shape);
  }
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    info.size_names.push_back(port.size_name(axis));
  }
  return info;
}

// The file's own shape, with the sizes that Strop has inferred if `takes_inferred`.
void AdoptDeclaredShape(const Json& shape, bool takes_inferred, OrtTensorTypeAndShapeInfo& info) {
  if (!shape.is_array()) return;
  if (!takes_inferred || info.shape.size() != shape.size()) info.shape.assign(shape.size(), -1);
  info.has_shape = true;
  info.size_names.assign(shape.size(), "");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (info.shape[axis] >= 0) continue;
    if (shape[axis].is_string()) info.size_names[axis] = shape[axis].get<std::string>();
    if (shape[axis].is_number()) info.shape[axis] = shape[axis].get<int64_t>();
  }
}

PortDescription DescribeInput(const PortInfo& port, const Json* declared,
                              const DimensionOverrides& overrides, FixedSizes& fixed) {
  PortDescription input{port.name(), {.tensor = InfoOfPort(port)}};
  OrtTensorTypeAndShapeInfo& info = input.type.tensor;
  std::vector<std::string> denotations;
  if (declared != nullptr) {
    AdoptDeclaredShape(declared->at("shape"), /*takes_inferred=*/false, info);
    for (const Json& each : declared->at("denotations")) denotations.push_back(each);
  }
  denotations.resize(info.shape.size());
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    std::string& name = info.size_names[axis];
    info.shape[axis] = overrides.Apply(info.shape[axis], name, denotations[axis]);
    if (info.shape[axis] >= 0 && !name.empty()) fixed[std::exchange(name, "")] = info.shape[axis];
  }
  return input;
}

std::shared_ptr<const Tensor> KeysOf(const PortInfo& port, ElementType type) {
  std::vector<std::string> labels = port.labels();
  const int64_t shape[] = {static_cast<int64_t>(labels.size())};
  std::shared_ptr<Tensor> keys = NewTensor(DefaultAllocator(), type, shape).tensor;
  if (type == ElementType::kString) {
    keys->strings = std::move(labels);
  } else {
    std::ranges::transform(labels, static_cast<int64_t*>(keys->data.get()),
                           [](const std::string& label) { return std::stoll(label); });
  }
  return keys;
}

PortDescription DescribeOutput(const PortInfo& port, const Json* declared,
                               const FixedSizes& fixed) {
  PortDescription output{port.name(), {.tensor = InfoOfPort(port)}};
  OrtTensorTypeAndShapeInfo& info = output.type.tensor;
  if (declared != nullptr) {
    const auto& type = declared->at("type").get_ref<const std::string&>();
    if (type.starts_with("seq(map(")) {
      const ElementType key =
          type.starts_with("seq(map(string") ? ElementType::kString : ElementType::kInt64;
      output.keys = KeysOf(port, key);
      output.type = SequenceType(MapType(key, ElementType::kFloat));
      return output;
    }
    AdoptDeclaredShape(declared->at("shape"), /*takes_inferred=*/true, info);
  }
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const auto found = fixed.find(info.size_names[axis]);
    if (found == fixed.end()) continue;
    info.shape[axis] = found->second;
    info.size_names[axis].clear();
  }
  return output;
}

OrtModelMetadata MetadataOf(const Model& model, const Json& onnx) {
  OrtModelMetadata metadata;
  if (onnx.is_null()) {
    for (const auto& entry : model.metadata()) metadata.custom.insert(entry);
    return metadata;
  }
  metadata.producer_name = onnx.at("producer_name");
  metadata.graph_name = onnx.at("graph_name");
  metadata.domain = onnx.at("domain");
  metadata.description = onnx.at("description");
  metadata.graph_description = onnx.at("graph_description");
  if (!onnx.at("version").is_null()) metadata.version = onnx.at("version");
  for (const auto& entry : onnx.at("metadata").items()) {
    metadata.custom[entry.key()] = entry.value();
  }
  return metadata;
}

void AddPort(PortList& list, PortDescription port) {
  list.positions.emplace(port.name, list.ports.size());
  list.ports.push_back(std::move(port));
}

size_t FindPort(const PortList& list, const char* kind, const char* name) {
  if (name == nullptr) Reject(std::string("the name of an ") + kind + " is null");
  const auto found = list.positions.find(std::string_view(name));
  if (found != list.positions.end()) return found->second;
  std::string names;
  for (const PortDescription& port : list.ports) {
    names += (names.empty() ? "" : ", ") + Quoted(port.name);
  }
  Reject(std::string("there is no ") + kind + " " + Quoted(name) + "; the model's are " + names);
}

}  // namespace

size_t ModelDescription::FindInput(const char* name) const {
  if (name != nullptr && !inputs.positions.contains(std::string_view(name)) &&
      std::ranges::count(initializers, std::string_view(name)) > 0) {
    Reject("cannot feed " + Quoted(name) +
           ": an initializer is a constant in Strop, even if the file lists it as an input");
  }
  return FindPort(inputs, "input", name);
}

size_t ModelDescription::FindOutput(const char* name) const {
  return FindPort(outputs, "output", name);
}

ModelDescription Describe(const Model& model, const DimensionOverrides& overrides) {
  Json source = Json::parse(model.source());
  const Json& onnx = source["onnx"];
  ModelDescription description{.metadata = MetadataOf(model, onnx)};
  if (!onnx.is_null()) {
    for (const Json& name : onnx.at("initializers")) description.initializers.push_back(name);
  }
  const SignatureInfo signature = model.signature();
  FixedSizes fixed;
  for (size_t i = 0; i < signature.input_count(); ++i) {
    AddPort(description.inputs,
            DescribeInput(signature.input(i), DeclarationOf(onnx, "inputs", i), overrides, fixed));
  }
  for (size_t i = 0; i < signature.output_count(); ++i) {
    AddPort(description.outputs,
            DescribeOutput(signature.output(i), DeclarationOf(onnx, "outputs", i), fixed));
  }
  return description;
}

}  // namespace strop::ort
