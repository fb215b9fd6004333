#include "schema/formats/onnx/custom_options.h"

#include "absl/strings/match.h"
#include "flatbuffers/flexbuffers.h"

namespace strop::onnx {
namespace {

template <typename List>
void WriteFlexList(const List& items, flexbuffers::Builder& writer) {
  writer.Vector([&] {
    for (const auto& item : items) writer.Add(item);
  });
}

void WriteFlexValue(const Attribute& value, flexbuffers::Builder& writer) {
  if (const auto* integer = std::get_if<int64_t>(&value)) writer.Int(*integer);
  if (const auto* real = std::get_if<float>(&value)) writer.Float(*real);
  if (const auto* text = std::get_if<std::string>(&value)) writer.String(*text);
  if (const auto* list = std::get_if<Dims>(&value)) WriteFlexList(*list, writer);
  if (const auto* list = std::get_if<std::vector<float>>(&value)) WriteFlexList(*list, writer);
  if (const auto* list = std::get_if<std::vector<std::string>>(&value))
    WriteFlexList(*list, writer);
}

void WriteFlexTensor(const Tensor& tensor, flexbuffers::Builder& writer) {
  writer.Map([&] {
    writer.Int("type", static_cast<int64_t>(tensor.type()));
    writer.Key("dims");
    WriteFlexList(tensor.dims(), writer);
    writer.Key("data");
    writer.Blob(tensor.data(), tensor.bytes().size());
  });
}

}  // namespace

absl::StatusOr<std::string> AsFlexBuffer(
    const std::map<absl::string_view, const AttributeProto*>& attributes, TensorReader& tensors) {
  flexbuffers::Builder writer;
  const size_t start = writer.StartMap();
  for (const auto& [name, attribute] : attributes) {
    // A key ends at its first null character.
    if (absl::StrContains(name, '\0') || (!attribute->plain && attribute->tensor.empty())) {
      return Unsupported("a custom operator cannot be given the attribute ", Quoted(name));
    }
    writer.Key(std::string(name));
    if (attribute->plain) {
      WriteFlexValue(*attribute->plain, writer);
    } else {
      STROP_ASSIGN_OR_RETURN(const Constant tensor, tensors.Read(attribute->tensor.front()));
      WriteFlexTensor(tensor.Load(), writer);
    }
  }
  writer.EndMap(start);
  writer.Finish();
  return std::string(writer.GetBuffer().begin(), writer.GetBuffer().end());
}

}  // namespace strop::onnx
