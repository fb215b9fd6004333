#include "tests/formats/onnx/protos.h"

#include "protozero/pbf_writer.hpp"

namespace strop::onnx_protos {

Proto IntField(uint32_t number, int64_t value) {
  Proto field;
  protozero::pbf_writer(field).add_int64(number, value);
  return field;
}

Proto FloatField(uint32_t number, float value) {
  Proto field;
  protozero::pbf_writer(field).add_float(number, value);
  return field;
}

Proto BytesField(uint32_t number, const std::string& bytes) {
  Proto field;
  protozero::pbf_writer(field).add_bytes(number, bytes);
  return field;
}

Proto PackedInts(uint32_t number, const std::vector<int64_t>& values) {
  Proto field;
  protozero::pbf_writer(field).add_packed_int64(number, values.begin(), values.end());
  return field;
}

Proto TensorHead(const std::string& name, DataType type, const std::vector<int64_t>& dims) {
  return PackedInts(1, dims) + IntField(2, static_cast<int>(type)) + BytesField(8, name);
}

Proto RawData(const std::string& bytes) { return BytesField(9, bytes); }

Proto ExternalData(const std::vector<std::pair<std::string, std::string>>& entries) {
  Proto fields;
  for (const auto& [key, value] : entries) {
    fields += BytesField(13, BytesField(1, key) + BytesField(2, value));
  }
  return fields + IntField(14, 1);
}

Proto NodeName(const std::string& name) { return BytesField(3, name); }

Proto NodeDomain(const std::string& domain) { return BytesField(7, domain); }

Proto IntAttribute(const std::string& name, int64_t value) {
  return BytesField(5, BytesField(1, name) + IntField(3, value) + IntField(20, 2));
}

Proto StringAttribute(const std::string& name, const std::string& value) {
  return BytesField(5, BytesField(1, name) + BytesField(4, value) + IntField(20, 3));
}

Proto GraphAttribute(const std::string& name, const Proto& graph) {
  return BytesField(5, BytesField(1, name) + BytesField(6, graph) + IntField(20, 5));
}

Proto NodeOf(const std::string& op, const std::vector<std::string>& inputs,
             const std::vector<std::string>& outputs, const Proto& more) {
  Proto node;
  for (const std::string& input : inputs) node += BytesField(1, input);
  for (const std::string& output : outputs) node += BytesField(2, output);
  return BytesField(1, node + BytesField(4, op) + more);
}

Proto Initializer(const Proto& tensor) { return BytesField(5, tensor); }

Proto InputOfType(const std::string& name, const Proto& type) {
  return BytesField(11, BytesField(1, name) + BytesField(2, type));
}

Proto Input(const std::string& name, const std::vector<int64_t>& dims, DataType type) {
  Proto shape;
  for (const int64_t size : dims) shape += BytesField(1, IntField(1, size));
  return InputOfType(name,
                     BytesField(1, IntField(1, static_cast<int>(type)) + BytesField(2, shape)));
}

Proto Output(const std::string& name) { return BytesField(12, BytesField(1, name)); }

Proto Opset(const std::string& domain, int64_t version) {
  return BytesField(8, BytesField(1, domain) + IntField(2, version));
}

Proto ModelOf(const Proto& graph, int64_t opset) {
  constexpr int kIrVersion = 8;
  return IntField(1, kIrVersion) + BytesField(7, graph) + Opset("", opset);
}

absl::StatusOr<ModelDefinition> Read(const Proto& model, const ReadOptions& options) {
  return ReadOnnx(Bytes::CopyOf(model.data(), model.size()), options);
}

}  // namespace strop::onnx_protos
