#include "schema/formats/onnx/graph_importer.h"

#include <algorithm>

#include "absl/strings/match.h"

#include "schema/formats/onnx/custom_options.h"
#include "schema/formats/onnx/node_order.h"
#include "schema/graph/limits.h"
#include "schema/ops/custom.h"

namespace strop::onnx {
namespace {

// Far above any real model, and still within the memory of a small machine.
constexpr int64_t kMostNestedNodes = 1 << 19;

absl::Status RefuseAttribute(absl::string_view name, absl::string_view reason) {
  return Invalid("the attribute ", Quoted(name), " ", reason);
}

absl::Status RefuseMaps(absl::string_view name) {
  return Unsupported(Quoted(name), " is a sequence of maps, which only the model's outputs may be");
}

// Some exporters write a default as an empty string or list.
bool StandsForDefault(const NodeProto& node, absl::string_view name, const Attribute& value) {
  const auto is_empty = [](const auto& held) {
    if constexpr (requires { held.empty(); }) return held.empty();
    return false;
  };
  if (!std::visit(is_empty, value)) return false;
  // Elsewhere an empty list is a value of its own: a scalar's shape, no axes, or no elements.
  if (name == "axes") return node.op_type == "Resize";
  return name != "shape" && !absl::StartsWith(name, "value_");
}

}  // namespace

absl::Status GraphImporter::Import(const GraphProto& proto) {
  STROP_RETURN_IF_ERROR(AddInitializers(proto));
  for (const ValueInfoProto& input : proto.inputs) STROP_RETURN_IF_ERROR(AddInput(input));
  STROP_RETURN_IF_ERROR(AddNodes(proto.nodes));
  STROP_ASSIGN_OR_RETURN(const Bindings outputs, ResolveOutputs(proto));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].sequence) {
      return Unsupported("output ", Quoted(proto.outputs[i]),
                         " is a sequence; only dense tensors are supported");
    }
    PortMetadata metadata;
    if (outputs[i].map_keys != nullptr) metadata.labels = *outputs[i].map_keys;
    graph_.AddOutput(std::string(proto.outputs[i]), outputs[i].value, std::move(metadata));
  }
  return absl::OkStatus();
}

GraphImporter GraphImporter::Nested(Graph& graph) const {
  GraphImporter inner(graph, model_);
  inner.opsets_ = opsets_;
  inner.call_ = call_;
  inner.prefix_ = prefix_;
  inner.depth_ = depth_ + 1;
  return inner;
}

absl::StatusOr<Bindings> GraphImporter::ImportBody(const GraphProto& proto,
                                                   absl::Span<const Binding> arguments) {
  STROP_RETURN_IF_ERROR(AddInitializers(proto));
  for (size_t i = 0; i < std::max(arguments.size(), proto.inputs.size()); ++i) {
    const bool declared = i < proto.inputs.size();
    if (declared && i < arguments.size()) {
      STROP_RETURN_IF_ERROR(Define(proto.inputs[i].name, arguments[i]));
    } else if (!declared || !values_.contains(proto.inputs[i].name)) {
      return Invalid("a subgraph has ", proto.inputs.size(), " inputs, and gets ",
                     arguments.size());
    }
  }
  STROP_RETURN_IF_ERROR(AddNodes(proto.nodes));
  return ResolveOutputs(proto);
}

absl::Status GraphImporter::Define(absl::string_view name, const Binding& binding) {
  if (!values_.emplace(name, binding).second) {
    return Invalid("the value ", Quoted(name), " is defined twice");
  }
  if (binding.value != nullptr) binding.value->name = absl::StrCat(prefix_, name);
  return absl::OkStatus();
}

absl::Status GraphImporter::DefineOutputs(const NodeProto& proto,
                                          absl::Span<const Binding> outputs) {
  for (size_t i = 0; i < proto.outputs.size(); ++i) {
    if (proto.outputs[i].empty()) continue;
    if (i >= outputs.size()) {
      return Invalid("it has ", proto.outputs.size(), " outputs, and gives at most ",
                     outputs.size());
    }
    if (outputs[i].value == nullptr && !outputs[i].sequence && outputs[i].refusal.ok()) {
      return Unsupported("output ", i, " is not supported");
    }
    STROP_RETURN_IF_ERROR(Define(proto.outputs[i], outputs[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Binding> GraphImporter::Resolve(absl::string_view name) const {
  for (const auto* names : {&values_, &outer_}) {
    const auto found = names->find(name);
    if (found == names->end()) continue;
    STROP_RETURN_IF_ERROR(found->second.refusal);
    return found->second;
  }
  return Invalid("nothing defines the value ", Quoted(name));
}

absl::StatusOr<Binding> GraphImporter::ResolvePlain(absl::string_view name) const {
  STROP_ASSIGN_OR_RETURN(Binding binding, Resolve(name));
  if (binding.narrow_bits == 0) return binding;
  return Unsupported(Quoted(name), ": the element type ",
                     binding.value->type.element == DataType::kU8 ? "uint" : "int",
                     binding.narrow_bits,
                     " is supported only on the way to DequantizeLinear or Cast");
}

absl::StatusOr<Bindings> GraphImporter::ResolveOutputs(const GraphProto& proto) const {
  if (proto.outputs.empty()) return Invalid("the graph has no outputs");
  Bindings outputs;
  for (const absl::string_view name : proto.outputs) {
    const absl::StatusOr<Binding> output = ResolvePlain(name);
    if (!output.ok()) return WithContext(output.status(), "the graph's outputs");
    if (output->value == nullptr && !output->sequence) {
      return Invalid("the output ", Quoted(name), " is an omitted input");
    }
    if (output->map_keys != nullptr && depth_ > 0) return RefuseMaps(name);
    outputs.push_back(*output);
  }
  return outputs;
}

absl::Status GraphImporter::AddInitializers(const GraphProto& proto) {
  const auto add = [&](const TensorProto& head, absl::StatusOr<Constant> constant) {
    if (!constant.ok()) {
      return WithContext(constant.status(), absl::StrCat("initializer ", Quoted(head.name)));
    }
    return Define(head.name,
                  {graph_.AddConstant(*std::move(constant)), NarrowBits(head.data_type)});
  };
  for (const TensorProto& tensor : proto.initializers) {
    STROP_RETURN_IF_ERROR(add(tensor, model_.tensors.Read(tensor)));
  }
  for (const SparseTensorProto& tensor : proto.sparse_initializers) {
    STROP_RETURN_IF_ERROR(add(tensor.values, model_.tensors.Read(tensor)));
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::AddInput(const ValueInfoProto& input) {
  // Old files list every initializer as an input too.
  const auto earlier = values_.find(input.name);
  if (earlier != values_.end() && earlier->second.value->constant) return absl::OkStatus();

  const std::string context = absl::StrCat("input ", Quoted(input.name));
  if (!input.other_kind.empty()) {
    return Unsupported(context, " is ", input.other_kind, "; only dense tensors are supported");
  }
  const absl::StatusOr<DataType> element = ElementType(input.element_type);
  if (!element.ok()) return WithContext(element.status(), context);
  STROP_ASSIGN_OR_RETURN(Value * value,
                         graph_.AddInput(std::string(input.name), {*element, input.shape}));
  return Define(input.name, {value});
}

absl::Status GraphImporter::AddNodes(const std::vector<NodeProto>& nodes) {
  if (depth_ > kDeepestNesting) {
    return Invalid("functions and subgraphs nest more than ", kDeepestNesting, " deep");
  }
  STROP_RETURN_IF_ERROR(CheckNodeCount(nodes.size()));
  if (depth_ > 0) model_.nested_nodes += std::ssize(nodes) + 1;
  if (model_.nested_nodes > kMostNestedNodes) {
    return Unsupported("functions and subgraphs expand to more than ", kMostNestedNodes, " nodes");
  }
  STROP_ASSIGN_OR_RETURN(const std::vector<const NodeProto*> order, InRunningOrder(nodes));
  Decomposer builder(graph_);
  for (const NodeProto* node : order) {
    builder.SetOrigin(prefix_ + node->name);
    const absl::Status status = AddNode(*node, builder);
    // The builder's error names the node already, and any other follows from it.
    STROP_RETURN_IF_ERROR(builder.status());
    if (!status.ok()) return WithContext(status, Describe(*node));
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::AddNode(const NodeProto& proto, Decomposer& builder) {
  STROP_ASSIGN_OR_RETURN(NamedAttributes attributes, ResolveAttributes(proto));
  NodeImport node{proto, 0, builder, this};
  if (node.output_count() == 0) return Invalid("it has no outputs");
  const auto custom = model_.options.custom_operators.find(OperatorName(proto));
  if (custom != model_.options.custom_operators.end()) {
    STROP_RETURN_IF_ERROR(ReadInputs(Operator{}, node));
    STROP_ASSIGN_OR_RETURN(const std::string options, AsFlexBuffer(attributes, model_.tensors));
    node.outputs = builder.AddWithOutputs(
        node.output_count(), op::kCustom, node.inputs,
        CustomParams::Of(custom->first, custom->second, options, node.output_count()));
  } else if (const Operator* op = FindOperator(proto)) {
    STROP_RETURN_IF_ERROR(AddBuiltIn(*op, attributes, node));
  } else {
    return AddCall(proto, *model_.FindFunction(proto), std::move(attributes));
  }
  std::vector<Binding> outputs;
  outputs.reserve(node.outputs.size());
  for (Value* output : node.outputs) {
    outputs.push_back({output, node.narrow_output_bits});
    outputs.back().map_keys = node.map_keys;
    if (output == nullptr && !node.output_refusal.ok()) {
      outputs.back().refusal = WithContext(node.output_refusal, Describe(proto));
    }
  }
  for (const auto& [index, sequence] : node.sequence_outputs) outputs[index].sequence = sequence;
  return DefineOutputs(proto, outputs);
}

absl::Status GraphImporter::AddBuiltIn(const Operator& op, const NamedAttributes& attributes,
                                       NodeImport& node) {
  node.opset = opsets_->at(node.proto.domain);
  STROP_RETURN_IF_ERROR(ReadInputs(op, node));
  if (std::ssize(node.inputs) > op.most_inputs) {
    return Invalid("it has ", node.inputs.size(), " inputs, and takes at most ", op.most_inputs);
  }
  for (int i = 0; i < op.required_inputs; ++i) STROP_RETURN_IF_ERROR(node.Require({i}));
  for (const auto& [name, attribute] : attributes) {
    // A hint about memory, up to opset 5, and the names that ONNX leaves to tools for their notes.
    if (name == "consumed_inputs" || absl::StartsWith(name, "__")) continue;
    if (op.TakesOnlyZero(name)) {
      if (attribute->plain && *attribute->plain == Attribute(int64_t{0})) continue;
      return Unsupported("the attribute ", Quoted(name), " is not supported, unless it is 0");
    }
    if (!op.HasAttribute(name)) return RefuseAttribute(name, "is not one of this operator's");
    STROP_RETURN_IF_ERROR(ReadAttribute(name, *attribute, node));
  }
  return op.adapter != nullptr ? op.adapter(node) : node.Emit();
}

absl::Status GraphImporter::AddCall(const NodeProto& proto, const Function& function,
                                    NamedAttributes attributes) {
  const FunctionProto& body = *function.proto;
  if (proto.inputs.size() > body.inputs.size()) {
    return Invalid("it has ", proto.inputs.size(), " inputs, and takes at most ",
                   body.inputs.size());
  }
  for (const AttributeProto& usual : body.attribute_defaults)
    attributes.emplace(usual.name, &usual);
  GraphImporter inner = Nested(graph_);
  inner.opsets_ = &function.opsets;
  inner.call_ = &attributes;
  inner.prefix_ = absl::StrCat(prefix_, proto.name, "/");
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    Binding argument;
    if (i < proto.inputs.size() && !proto.inputs[i].empty()) {
      STROP_ASSIGN_OR_RETURN(argument, Resolve(proto.inputs[i]));
    }
    inner.values_[body.inputs[i]] = argument;
  }
  STROP_RETURN_IF_ERROR(inner.AddNodes(body.nodes));
  std::vector<Binding> outputs;
  for (const absl::string_view name : body.outputs) {
    STROP_ASSIGN_OR_RETURN(outputs.emplace_back(), inner.Resolve(name));
  }
  return DefineOutputs(proto, outputs);
}

absl::StatusOr<GraphImporter::NamedAttributes> GraphImporter::ResolveAttributes(
    const NodeProto& proto) const {
  NamedAttributes attributes;
  for (const AttributeProto& attribute : proto.attributes) {
    const AttributeProto* value = &attribute;
    if (!attribute.reference.empty()) {
      if (call_ == nullptr) {
        return RefuseAttribute(attribute.name, "refers to a function's, outside any function");
      }
      const auto given = call_->find(attribute.reference);
      if (given == call_->end()) continue;
      value = given->second;
      if (!value->graphs.empty())
        return Unsupported("passing a graph to a function is not supported");
    }
    if (!attributes.emplace(attribute.name, value).second) {
      return RefuseAttribute(attribute.name, "is given twice");
    }
  }
  return attributes;
}

absl::Status GraphImporter::ReadInputs(const Operator& op, NodeImport& node) const {
  const Names& names = node.proto.inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    if (!op.takes_narrow) STROP_RETURN_IF_ERROR(ResolvePlain(names[i]).status());
    STROP_ASSIGN_OR_RETURN(const Binding binding, Resolve(names[i]));
    if (binding.map_keys != nullptr) {
      if (op.name != "Identity") return RefuseMaps(names[i]);
      node.map_keys = binding.map_keys;
    }
    if (binding.sequence) {
      if (!op.takes_sequences) return Invalid("input ", i, " is a sequence, and must be a tensor");
      node.sequences.emplace(i, *binding.sequence);
    } else if (binding.value == nullptr) {
      continue;
    }
    node.SetInput(i, binding.value);
    node.narrow_input_bits = std::max(node.narrow_input_bits, binding.narrow_bits);
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::ReadAttribute(absl::string_view name, const AttributeProto& attribute,
                                          NodeImport& node) {
  if (attribute.plain) {
    if (!StandsForDefault(node.proto, name, *attribute.plain))
      node.attrs.Set(name, *attribute.plain);
    return absl::OkStatus();
  }
  if (attribute.graphs.size() == 1 && (name == "body" || absl::EndsWith(name, "_branch"))) {
    node.subgraphs[name] = &attribute.graphs.front();
    return absl::OkStatus();
  }
  if (attribute.tensor.empty() && attribute.sparse_tensor.empty()) {
    return RefuseAttribute(name, "has the wrong type");
  }
  const bool sparse = attribute.tensor.empty();
  STROP_ASSIGN_OR_RETURN(node.tensors[name], sparse
                                                 ? model_.tensors.Read(attribute.sparse_tensor[0])
                                                 : model_.tensors.Read(attribute.tensor[0]));
  node.narrow_output_bits =
      NarrowBits((sparse ? attribute.sparse_tensor[0].values : attribute.tensor[0]).data_type);
  node.attrs.Set(name, Tensor());
  return absl::OkStatus();
}

}  // namespace strop::onnx
