// What a model's original file declared, as JSON, and the variables that this lists.
#include <mutex>

#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/json/json.h"
#include "schema/graph/onnx_source.h"

namespace strop::api {
namespace {

template <typename Items, typename Describe>
Json DescribeEach(const Items& items, const Describe& describe) {
  Json list = Json::Array();
  for (const auto& item : items) list.Append(describe(item));
  return list;
}

Json DescribeDim(const OnnxDim& dim) {
  if (dim.size >= 0) return dim.size;
  return dim.name.empty() ? Json() : Json(dim.name);
}

Json DescribeOnnxPorts(const std::vector<OnnxPort>& declared, absl::Span<const Port> ports) {
  const auto denotation = [](const OnnxDim& dim) { return dim.denotation; };
  Json list = Json::Array();
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& [type, shape] = declared[i];
    list.Append(
        Json::Object({{"name", ports[i].name},
                      {"type", type},
                      {"shape", shape ? DescribeEach(*shape, DescribeDim) : Json()},
                      {"denotations", shape ? DescribeEach(*shape, denotation) : Json::Array()}}));
  }
  return list;
}

Json DescribeOnnx(const OnnxSource& source, const ModelDefinition& model) {
  Json metadata = Json::Object();
  for (const std::string& key : source.metadata_keys) {
    const auto entry = model.metadata.find(key);
    if (entry != model.metadata.end()) metadata.Set(key, entry->second);
  }
  const Signature& signature = model.signatures.front();
  return Json::Object({{"producer_name", source.producer_name},
                       {"graph_name", source.graph_name},
                       {"domain", source.domain},
                       {"description", source.description},
                       {"graph_description", source.graph_description},
                       {"version", source.version ? Json(*source.version) : Json()},
                       {"metadata", metadata},
                       {"initializers", Json::ArrayOf(source.initializers)},
                       {"inputs", DescribeOnnxPorts(source.inputs, signature.inputs())},
                       {"outputs", DescribeOnnxPorts(source.outputs, signature.outputs())}});
}

Json DescribeTfliteTensor(const SourceTensor& tensor) {
  return Json::Object({{"index", tensor.index},
                       {"name", tensor.name},
                       {"shape", Json::ArrayOf(tensor.shape)},
                       {"shape_signature", Json::ArrayOf(tensor.shape_signature)},
                       {"scales", Json::ArrayOf(tensor.quantization.scales)},
                       {"zero_points", Json::ArrayOf(tensor.quantization.zero_points)},
                       {"axis", tensor.quantization.axis.value_or(0)},
                       {"is_complex", tensor.is_complex},
                       {"is_variable", tensor.is_variable}});
}

Json DescribeAlias(const SourceAlias& alias) {
  return Json::Object({{"name", alias.name}, {"tensor", alias.tensor}});
}

Json DescribeTfliteSignature(const Signature& signature) {
  if (!signature.source) return {};
  const SourceSubgraph& source = *signature.source;
  return Json::Object({{"subgraph", source.index},
                       {"position", source.position ? Json(*source.position) : Json()},
                       {"inputs", DescribeEach(source.inputs, DescribeTfliteTensor)},
                       {"outputs", DescribeEach(source.outputs, DescribeTfliteTensor)},
                       {"input_aliases", DescribeEach(source.input_aliases, DescribeAlias)},
                       {"output_aliases", DescribeEach(source.output_aliases, DescribeAlias)}});
}

Json DescribeVariable(const Variable& variable) {
  return Json::Object({{"name", variable.name},
                       {"subgraph", variable.subgraph ? Json(*variable.subgraph) : Json()}});
}

Json DescribeSource(const ModelDefinition& model) {
  Json source = Json::Object();
  if (model.onnx_source) source.Set("onnx", DescribeOnnx(*model.onnx_source, model));
  if (model.signatures.front().source) {
    source.Set(
        "tflite",
        Json::Object({{"signatures", DescribeEach(model.signatures, DescribeTfliteSignature)},
                      {"variables", DescribeEach(model.variables, DescribeVariable)}}));
  }
  return source;
}

}  // namespace
}  // namespace strop::api

strop_status strop_model_source(const strop_model* model, const char** json) {
  return strop::api::Guarded({{model, "model"}}, [&] {
    const strop_model::Description& description = *model->description;
    const std::lock_guard lock(description.source_mutex);
    if (description.source.empty()) {
      description.source =
          strop::api::DescribeSource(model->compiled->definition()).ToCompactText();
    }
    strop::api::Deliver(json, description.source.c_str());
    return absl::OkStatus();
  });
}

strop_status strop_session_copy_variable(strop_session* session, size_t variable,
                                         const strop_session* from) {
  return strop::api::Guarded({{session, "session"}}, [&] {
    return session->executor.CopyVariable(variable, from != nullptr ? &from->executor : nullptr);
  });
}
