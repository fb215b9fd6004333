// What a loaded model says about itself.
#include <utility>

#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"

using strop::api::Deliver;
using strop::api::IsInRange;
using strop::api::IsPresent;

namespace {

template <typename Item>
const Item* ItemAt(const std::vector<Item>& items, size_t index, const char* name) {
  return IsInRange(index, items.size(), name) ? &items[index] : nullptr;
}

const char* TextAt(const std::vector<std::string>& items, size_t index, const char* name) {
  return IsInRange(index, items.size(), name) ? items[index].c_str() : nullptr;
}

const std::pair<const std::string, std::string>* MetadataAt(const strop_model* model,
                                                            size_t index) {
  if (!IsPresent(model, "model")) return nullptr;
  const auto* entry = ItemAt(model->description->metadata, index, "metadata entry");
  return entry != nullptr ? *entry : nullptr;
}

std::vector<strop_port> DescribePorts(absl::Span<const strop::Port> ports,
                                      const std::vector<std::string>& aliases) {
  std::vector<strop_port> described(ports.begin(), ports.end());
  for (size_t i = 0; i < ports.size() && i < aliases.size(); ++i) described[i].alias = aliases[i];
  return described;
}

}  // namespace

strop_port::strop_port(const strop::Port& port)
    : port(&port), normalization(strop::api::PairUp(port.metadata.mean, port.metadata.deviation)) {
  if (!port.type.shape) return;
  for (const strop::Dim& size : *port.type.shape) {
    shape.push_back(size.is_constant() ? size.value() : strop::api::kDynamicDim);
    size_names.push_back(size.is_constant() || size.is_unknown() ? "" : size.ToString());
  }
}

strop::api::PictureInput strop_port::AsPictureInput() const {
  strop::api::PictureInput input{port->name, port->type.element, shape, &normalization};
  if (const auto& quantization = port->type.quantization) {
    input.scales = quantization->scales;
    input.zero_points = quantization->zero_points;
  }
  return input;
}

strop_model::strop_model(strop::LoadedModel loaded, const strop_options& options)
    : threads(options.threads) {
  auto described = std::make_shared<Description>();
  compiled = std::make_shared<strop::CompiledModel>(std::move(loaded.definition), options.lowering,
                                                    options.precision);
  described->report = std::move(loaded.report);
  described->record = std::move(loaded.record);
  described->lowering = options.lowering;
  described->precision = options.precision;
  for (const auto& entry : compiled->definition().metadata) described->metadata.push_back(&entry);
  for (const strop::Signature& signature : compiled->definition().signatures) {
    strop_signature& handle = described->signatures.emplace_back(&signature);
    handle.inputs = DescribePorts(signature.inputs(), signature.input_aliases);
    handle.outputs = DescribePorts(signature.outputs(), signature.output_aliases);
  }
  description = std::move(described);
}

void strop_model_free(strop_model* model) { delete model; }

size_t strop_model_metadata_count(const strop_model* model) {
  return IsPresent(model, "model") ? model->description->metadata.size() : 0;
}

const char* strop_model_metadata_key(const strop_model* model, size_t index) {
  const auto* entry = MetadataAt(model, index);
  return entry != nullptr ? entry->first.c_str() : nullptr;
}

const char* strop_model_metadata_value(const strop_model* model, size_t index) {
  const auto* entry = MetadataAt(model, index);
  return entry != nullptr ? entry->second.c_str() : nullptr;
}

size_t strop_model_signature_count(const strop_model* model) {
  return IsPresent(model, "model") ? model->description->signatures.size() : 0;
}

const strop_signature* strop_model_signature(const strop_model* model, size_t index) {
  if (!IsPresent(model, "model")) return nullptr;
  return ItemAt(model->description->signatures, index, "signature");
}

const char* strop_signature_name(const strop_signature* signature) {
  return IsPresent(signature, "signature") ? signature->signature->name.c_str() : nullptr;
}

size_t strop_signature_input_count(const strop_signature* signature) {
  return IsPresent(signature, "signature") ? signature->inputs.size() : 0;
}

size_t strop_signature_output_count(const strop_signature* signature) {
  return IsPresent(signature, "signature") ? signature->outputs.size() : 0;
}

const strop_port* strop_signature_input(const strop_signature* signature, size_t index) {
  return IsPresent(signature, "signature") ? ItemAt(signature->inputs, index, "input") : nullptr;
}

const strop_port* strop_signature_output(const strop_signature* signature, size_t index) {
  return IsPresent(signature, "signature") ? ItemAt(signature->outputs, index, "output") : nullptr;
}

const char* strop_port_name(const strop_port* port) {
  return IsPresent(port, "port") ? port->port->name.c_str() : nullptr;
}

const char* strop_port_alias(const strop_port* port) {
  return IsPresent(port, "port") ? port->alias.c_str() : nullptr;
}

strop_type strop_port_type(const strop_port* port) {
  return IsPresent(port, "port") ? static_cast<strop_type>(port->port->type.element) : 0;
}

bool strop_port_shape(const strop_port* port, const int64_t** shape, size_t* rank) {
  const bool known = IsPresent(port, "port") && port->port->type.shape;
  Deliver(shape, known ? port->shape.data() : nullptr);
  Deliver(rank, known ? port->shape.size() : 0);
  return known;
}

const char* strop_port_size_name(const strop_port* port, size_t axis) {
  return IsPresent(port, "port") ? TextAt(port->size_names, axis, "axis") : nullptr;
}

size_t strop_port_quantization(const strop_port* port, const float** scales,
                               const int64_t** zero_points, int* axis) {
  static const strop::Quantization kNone;
  const bool quantized = IsPresent(port, "port") && port->port->type.quantization;
  const strop::Quantization& quantization = quantized ? *port->port->type.quantization : kNone;
  Deliver(scales, quantization.scales.data());
  Deliver(zero_points, quantization.zero_points.data());
  Deliver(axis, static_cast<int>(quantization.axis.value_or(-1)));
  return quantization.scales.size();
}

size_t strop_port_normalization(const strop_port* port, const float** mean,
                                const float** deviation) {
  const size_t count = IsPresent(port, "port") ? port->normalization.mean.size() : 0;
  Deliver(mean, count > 0 ? port->normalization.mean.data() : nullptr);
  Deliver(deviation, count > 0 ? port->normalization.deviation.data() : nullptr);
  return count;
}

size_t strop_port_label_count(const strop_port* port) {
  return IsPresent(port, "port") ? port->port->metadata.labels.size() : 0;
}

const char* strop_port_label(const strop_port* port, size_t index) {
  return IsPresent(port, "port") ? TextAt(port->port->metadata.labels, index, "label") : nullptr;
}
