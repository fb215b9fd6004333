#include "schema/formats/onnx/node_import.h"

#include <limits>

#include "schema/formats/onnx/tensors.h"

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

absl::Status NodeImport::Require(std::initializer_list<int> indices) const {
  for (const int index : indices) {
    if (input(index) == nullptr && !sequences.contains(index)) {
      return Invalid("input ", index, " is missing");
    }
  }
  return absl::OkStatus();
}

Constant NodeImport::TakeTensor(absl::string_view name) {
  const auto entry = tensors.extract(name);
  if (entry.empty()) return {};
  attrs.Erase(name);
  return entry.mapped();
}

absl::StatusOr<int64_t> NodeImport::CountOf(absl::string_view name) const {
  const auto* given = std::get_if<int64_t>(attrs.Find(name));
  const int64_t count = given != nullptr ? *given : 0;
  if (count < 1) return Invalid(name, " is missing or below 1");
  if (count > std::numeric_limits<int32_t>::max()) return Invalid(name, " is too large");
  return count;
}

absl::StatusOr<DataType> NodeImport::TakeType(absl::string_view name, DataType usual) {
  STROP_ASSIGN_OR_RETURN(const int64_t number, TakeOr<int64_t>(name, 0));
  if (number == 0) return usual;
  return ElementType(number);
}

bool NodeImport::Says(absl::string_view name, absl::string_view text) const {
  const auto* value = std::get_if<std::string>(attrs.Find(name));
  return value != nullptr && *value == text;
}

absl::Status NodeImport::Emit(OpId op) {
  outputs = builder.AddNamed(output_count(), op.name(), inputs, attrs);
  return absl::OkStatus();
}

absl::Status NodeImport::Emit() {
  outputs = builder.AddNamed(output_count(), proto.op_type, inputs, attrs);
  return absl::OkStatus();
}

Value* NodeImport::AddWithAttributes(OpId op, std::vector<Value*> operands) {
  return builder.AddNamed(1, op.name(), std::move(operands), attrs).front();
}

absl::Status NodeImport::Yield(Value* output) {
  outputs = {output};
  return absl::OkStatus();
}

absl::Status NodeImport::Yield(Sequence output) {
  outputs = {nullptr};
  sequence_outputs.emplace(0, std::move(output));
  return absl::OkStatus();
}

}  // namespace strop::onnx
