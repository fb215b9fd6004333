// What a loaded model says about itself, straight from its file.
#include "runtime/replay/api/handles.h"

using strop::api::Deliver;
using strop::api::IsInRange;
using strop::api::IsPresent;
using strop::replay::ModelPort;
using strop::replay::Of;

namespace {

// Null if there is no such table.
template <typename Table>
const Table* TableAt(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, size_t index,
                     const char* name) {
  return IsInRange(index, list != nullptr ? list->size() : 0, name) ? list->Get(index) : nullptr;
}

const strop::stored::MetadataEntry* EntryAt(const strop_model* model, size_t index) {
  if (!IsPresent(model, "model")) return nullptr;
  return TableAt(Of(model).stored->metadata(), index, "metadata entry");
}

}  // namespace

size_t strop_model_metadata_count(const strop_model* model) {
  return IsPresent(model, "model") ? flatbuffers::VectorLength(Of(model).stored->metadata()) : 0;
}

const char* strop_model_metadata_key(const strop_model* model, size_t index) {
  const auto* entry = EntryAt(model, index);
  return entry != nullptr ? ModelPort::TextOf(entry->key()) : nullptr;
}

const char* strop_model_metadata_value(const strop_model* model, size_t index) {
  const auto* entry = EntryAt(model, index);
  return entry != nullptr ? ModelPort::TextOf(entry->value()) : nullptr;
}

size_t strop_model_signature_count(const strop_model* model) {
  return IsPresent(model, "model") ? 1 : 0;
}

const strop_signature* strop_model_signature(const strop_model* model, size_t index) {
  const bool is_there = IsPresent(model, "model") && IsInRange(index, 1, "signature");
  return is_there ? SignatureHandle(Of(model)) : nullptr;
}

const char* strop_signature_name(const strop_signature* signature) {
  if (!IsPresent(signature, "signature")) return nullptr;
  return ModelPort::TextOf(Of(signature).signature().name());
}

size_t strop_signature_input_count(const strop_signature* signature) {
  return IsPresent(signature, "signature") ? Of(signature).header.visible_inputs : 0;
}

size_t strop_signature_output_count(const strop_signature* signature) {
  return IsPresent(signature, "signature") ? Of(signature).header.visible_outputs : 0;
}

const strop_port* strop_signature_input(const strop_signature* signature, size_t index) {
  const bool is_there = IsPresent(signature, "signature") &&
                        IsInRange(index, Of(signature).header.visible_inputs, "input");
  return is_there ? HandleOf(Of(signature).inputs[index]) : nullptr;
}

const strop_port* strop_signature_output(const strop_signature* signature, size_t index) {
  const bool is_there = IsPresent(signature, "signature") &&
                        IsInRange(index, Of(signature).header.visible_outputs, "output");
  return is_there ? HandleOf(Of(signature).outputs[index]) : nullptr;
}

const char* strop_port_name(const strop_port* port) {
  return IsPresent(port, "port") ? Of(port).name() : nullptr;
}

const char* strop_port_alias(const strop_port* port) {
  return IsPresent(port, "port") ? Of(port).alias : nullptr;
}

strop_type strop_port_type(const strop_port* port) {
  return IsPresent(port, "port") ? static_cast<strop_type>(Of(port).type) : 0;
}

bool strop_port_shape(const strop_port* port, const int64_t** shape, size_t* rank) {
  const bool is_there = IsPresent(port, "port");
  Deliver(shape, is_there ? Of(port).dims.data() : nullptr);
  Deliver(rank, is_there ? Of(port).dims.size() : 0);
  return is_there;
}

const char* strop_port_size_name(const strop_port* port, size_t axis) {
  return IsPresent(port, "port") && IsInRange(axis, Of(port).dims.size(), "axis") ? "" : nullptr;
}

size_t strop_port_quantization(const strop_port* port, const float** scales,
                               const int64_t** zero_points, int* axis) {
  const size_t count = IsPresent(port, "port") ? Of(port).scales.size() : 0;
  Deliver(scales, count > 0 ? Of(port).scales.data() : nullptr);
  Deliver(zero_points, count > 0 ? Of(port).zero_points.data() : nullptr);
  Deliver(axis,
          static_cast<int>(
              count > 0 ? Of(port).declared->type()->quantization()->axis().value_or(-1) : -1));
  return count;
}

size_t strop_port_normalization(const strop_port* port, const float** mean,
                                const float** deviation) {
  const size_t count = IsPresent(port, "port") ? Of(port).mean.size() : 0;
  Deliver(mean, count > 0 ? Of(port).mean.data() : nullptr);
  Deliver(deviation, count > 0 ? Of(port).deviation.data() : nullptr);
  return count;
}

size_t strop_port_label_count(const strop_port* port) {
  return IsPresent(port, "port") ? flatbuffers::VectorLength(Of(port).declared->labels()) : 0;
}

const char* strop_port_label(const strop_port* port, size_t index) {
  if (!IsPresent(port, "port")) return nullptr;
  const auto* label = TableAt(Of(port).declared->labels(), index, "label");
  return label != nullptr ? ModelPort::TextOf(label->text()) : nullptr;
}
