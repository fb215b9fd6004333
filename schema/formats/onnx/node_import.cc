#include "schema/formats/onnx/node_import.h"

namespace strop::onnx {

void NodeImport::SetInput(size_t index, Value* value) {
  if (index >= inputs.size()) inputs.resize(index + 1);
  inputs[index] = value;
}

int NodeImport::output_count() const {
  size_t count = proto.outputs.size();
  while (count > 0 && proto.outputs[count - 1].empty()) --count;
  return static_cast<int>(count);
}

bool NodeImport::Says(absl::string_view name, absl::string_view text) const {
  const auto* value = std::get_if<std::string>(attrs.Find(name));
  return value != nullptr && *value == text;
}

absl::Status NodeImport::Emit(absl::string_view op) {
  outputs = builder.AddWithOutputs(output_count(), op, inputs, attrs);
  return absl::OkStatus();
}

absl::Status NodeImport::Yield(Value* output) {
  outputs = {output};
  return absl::OkStatus();
}

}  // namespace strop::onnx
