// Writes ONNX files field by field, so that tests can also write wrong ones. Each function returns
// encoded fields, and `+` puts them into one message.
#pragma once

#include <string>
#include <vector>

#include "schema/formats/onnx/reader.h"

namespace strop::onnx_protos {

using Proto = std::string;

Proto IntField(uint32_t number, int64_t value);
Proto FloatField(uint32_t number, float value);
Proto BytesField(uint32_t number, const std::string& bytes);
Proto PackedInts(uint32_t number, const std::vector<int64_t>& values);

template <typename T>
std::string RawBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Fields of a tensor.
Proto TensorHead(const std::string& name, DataType type, const std::vector<int64_t>& dims);
Proto RawData(const std::string& bytes);
Proto ExternalData(const std::vector<std::pair<std::string, std::string>>& entries);

// Fields of a node.
Proto NodeName(const std::string& name);
Proto NodeDomain(const std::string& domain);
Proto IntAttribute(const std::string& name, int64_t value);
Proto StringAttribute(const std::string& name, const std::string& value);
Proto GraphAttribute(const std::string& name, const Proto& graph);

// Fields of a graph.
Proto NodeOf(const std::string& op, const std::vector<std::string>& inputs,
             const std::vector<std::string>& outputs, const Proto& more = "");
Proto Initializer(const Proto& tensor);
Proto InputOfType(const std::string& name, const Proto& type);
Proto Input(const std::string& name, const std::vector<int64_t>& dims,
            DataType type = DataType::kF32);
Proto Output(const std::string& name);

// Fields of a model.
Proto Opset(const std::string& domain, int64_t version);
Proto ModelOf(const Proto& graph, int64_t opset = 17);

absl::StatusOr<ModelDefinition> Read(const Proto& model, const ReadOptions& options = {});

}  // namespace strop::onnx_protos
