#include "apps/drop_in/litert/interpreter/description.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "nlohmann/json.hpp"

namespace strop::litert {
namespace {

using Json = nlohmann::json;

// Beyond any file's own indices.
constexpr int kFirstMadeUpIndex = 1 << 30;

TfLiteType TypeOf(strop_type type) {
  static constexpr std::pair<strop_type, TfLiteType> kTypes[] = {
      {STROP_TYPE_FLOAT32, kTfLiteFloat32},  {STROP_TYPE_UINT8, kTfLiteUInt8},
      {STROP_TYPE_INT8, kTfLiteInt8},        {STROP_TYPE_UINT16, kTfLiteUInt16},
      {STROP_TYPE_INT16, kTfLiteInt16},      {STROP_TYPE_INT32, kTfLiteInt32},
      {STROP_TYPE_INT64, kTfLiteInt64},      {STROP_TYPE_BOOL, kTfLiteBool},
      {STROP_TYPE_FLOAT16, kTfLiteFloat16},  {STROP_TYPE_FLOAT64, kTfLiteFloat64},
      {STROP_TYPE_UINT32, kTfLiteUInt32},    {STROP_TYPE_UINT64, kTfLiteUInt64},
      {STROP_TYPE_BFLOAT16, kTfLiteBFloat16}};
  for (const auto& [own, peer] : kTypes) {
    if (own == type) return peer;
  }
  throw Error(STROP_ERROR_UNSUPPORTED, std::string("LiteRT has no type ") + strop_type_name(type));
}

// What the port itself tells. Each dynamic dimension starts as 1.
TensorDef DescribePort(const PortInfo& port, int index) {
  const PortInfo::Scaling scaling = port.quantization();
  TensorDef tensor{.index = index,
                   .name = port.name(),
                   .type = TypeOf(port.type()),
                   .element_size = strop_type_size(port.type()),
                   .shape = port.shape().value_or(Shape()),
                   .scales = {scaling.scales.begin(), scaling.scales.end()},
                   .zero_points = {scaling.zero_points.begin(), scaling.zero_points.end()},
                   .quantized_axis = std::max(scaling.axis, 0)};
  if (!FixedShape(port)) tensor.shape_signature = tensor.shape;
  std::ranges::replace(tensor.shape, kDynamic, 1);
  return tensor;
}

bool HoldsPairs(const PortInfo& port) {
  const std::optional<Shape> shape = port.shape();
  return (port.type() == STROP_TYPE_FLOAT32 || port.type() == STROP_TYPE_FLOAT64) &&
         (!shape || (!shape->empty() && Fits(ShapeSpan(*shape).last(1), Shape{2})));
}

TensorDef DescribeTensor(const PortInfo& port, const Json& source) {
  TensorDef tensor = DescribePort(port, source.at("index"));
  source.at("name").get_to(tensor.name);
  source.at("shape").get_to(tensor.shape);
  std::ranges::replace(tensor.shape, kDynamic, 1);
  source.at("shape_signature").get_to(tensor.shape_signature);
  source.at("is_variable").get_to(tensor.is_variable);
  if (const Json& scales = source.at("scales"); !scales.empty()) {
    tensor.scales.clear();
    for (const Json& scale : scales) {
      // JSON has no numbers that are not finite.
      tensor.scales.push_back(scale.is_null() ? std::numeric_limits<float>::infinity()
                                              : scale.get<float>());
    }
    source.at("zero_points").get_to(tensor.zero_points);
    tensor.zero_points.resize(scales.size(),
                              tensor.zero_points.empty() ? 0 : tensor.zero_points[0]);
    source.at("axis").get_to(tensor.quantized_axis);
  }
  if (source.at("is_complex") && HoldsPairs(port)) {
    tensor.is_complex = true;
    tensor.type = port.type() == STROP_TYPE_FLOAT32 ? kTfLiteComplex64 : kTfLiteComplex128;
    tensor.element_size *= 2;
  }
  return tensor;
}

SignatureDef::Tensors AliasesIn(const Json& source) {
  SignatureDef::Tensors tensors;
  for (const Json& alias : source) tensors[alias.at("name")] = alias.at("tensor");
  return tensors;
}

// One of Strop's signatures, in LiteRT's terms.
struct EntryPoint {
  SubgraphDef subgraph;
  SignatureDef signature;
  // Among the file's signatures, if it lists this one.
  std::optional<size_t> position;
};

EntryPoint ReadEntryPoint(const SignatureInfo& ports, const Json& source) {
  EntryPoint entry;
  source.at("subgraph").get_to(entry.subgraph.index);
  for (size_t i = 0; i < ports.input_count(); ++i) {
    entry.subgraph.inputs.push_back(DescribeTensor(ports.input(i), source.at("inputs").at(i)));
  }
  for (size_t i = 0; i < ports.output_count(); ++i) {
    entry.subgraph.outputs.push_back(DescribeTensor(ports.output(i), source.at("outputs").at(i)));
  }
  entry.signature.inputs = AliasesIn(source.at("input_aliases"));
  entry.signature.outputs = AliasesIn(source.at("output_aliases"));
  if (const Json& position = source.at("position"); !position.is_null()) {
    entry.position = position.get<size_t>();
  }
  return entry;
}

// For a model that does not say how a .tflite file numbered its tensors. An index that an app has
// hard-coded is then refused, not taken for another tensor. Only a lone input cannot be mistaken.
EntryPoint MakeUpEntryPoint(const SignatureInfo& ports, size_t number) {
  EntryPoint entry;
  entry.subgraph.index = static_cast<int>(number);
  if (!ports.name().empty()) entry.position = number;
  int next = kFirstMadeUpIndex;
  for (size_t i = 0; i < ports.input_count(); ++i, ++next) {
    const PortInfo port = ports.input(i);
    const int index = ports.input_count() == 1 ? 0 : next;
    entry.subgraph.inputs.push_back(DescribePort(port, index));
    if (!port.alias().empty()) entry.signature.inputs[port.alias()] = index;
  }
  for (size_t i = 0; i < ports.output_count(); ++i, ++next) {
    const PortInfo port = ports.output(i);
    entry.subgraph.outputs.push_back(DescribePort(port, next));
    if (!port.alias().empty()) entry.signature.outputs[port.alias()] = next;
  }
  return entry;
}

// Gives an input the shape that a new session has for it, if its own is made up or no longer fits:
// converting a model may fix other sizes than the file's.
void AdoptSessionShapes(const Model& model, bool is_made_up, SubgraphDef& subgraph) {
  std::optional<Session> session;
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    TensorDef& input = subgraph.inputs[i];
    Shape port_shape = input.shape;
    if (input.is_complex) port_shape.push_back(2);
    if (!is_made_up && Fits(model.signature(subgraph.signature).input(i), port_shape)) continue;
    if (!session) session.emplace(model).SelectSignature(subgraph.signature);
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    if (strop_session_input_shape(session->get(), i, &sizes, &rank) != STROP_OK) continue;
    input.shape.assign(sizes, sizes + rank - (input.is_complex && rank > 0 ? 1 : 0));
  }
}

}  // namespace

Description Describe(const Model& model) {
  const Json tflite = Json::parse(model.source()).value("tflite", Json());
  Description description;
  std::multimap<size_t, SignatureDef> signatures;
  for (size_t number = 0; number < model.signature_count(); ++number) {
    const SignatureInfo ports = model.signature(number);
    const bool is_made_up = tflite.is_null() || tflite.at("signatures").at(number).is_null();
    auto [subgraph, signature, position] =
        is_made_up ? MakeUpEntryPoint(ports, number)
                   : ReadEntryPoint(ports, tflite.at("signatures").at(number));
    subgraph.signature = number;
    signature.key = ports.name();
    signature.subgraph = subgraph.index;
    if (position) signatures.emplace(*position, std::move(signature));
    if (std::ranges::count(description.subgraphs, subgraph.index, &SubgraphDef::index) > 0)
      continue;
    AdoptSessionShapes(model, is_made_up, subgraph);
    description.subgraphs.push_back(std::move(subgraph));
  }
  for (auto& [position, signature] : signatures) {
    description.signatures.push_back(std::move(signature));
  }
  if (tflite.is_null()) return description;
  description.variables.emplace();
  for (const Json& variable : tflite.at("variables")) {
    const Json& subgraph = variable.at("subgraph");
    description.variables->push_back(subgraph.is_null() ? std::nullopt
                                                        : std::optional(subgraph.get<int>()));
  }
  return description;
}

}  // namespace strop::litert
