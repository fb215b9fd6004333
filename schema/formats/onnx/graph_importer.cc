#include "schema/formats/onnx/graph_importer.h"

#include "schema/formats/onnx/node_order.h"

namespace strop::onnx {

absl::Status GraphImporter::Import(const GraphProto& proto) {
  for (const TensorProto& tensor : proto.initializers) {
    STROP_RETURN_IF_ERROR(AddInitializer(tensor.name, tensors_.Read(tensor)));
  }
  for (const SparseTensorProto& tensor : proto.sparse_initializers) {
    STROP_RETURN_IF_ERROR(AddInitializer(tensor.values.name, tensors_.Read(tensor)));
  }
  for (const ValueInfoProto& input : proto.inputs) STROP_RETURN_IF_ERROR(AddInput(input));
  STROP_RETURN_IF_ERROR(AddNodes(proto.nodes));
  if (proto.outputs.empty()) return Invalid("the graph has no outputs");
  for (const absl::string_view name : proto.outputs) {
    const absl::StatusOr<Value*> value = Resolve(name);
    if (!value.ok()) return WithContext(value.status(), "the graph's outputs");
    graph_.AddOutput(std::string(name), *value);
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::Define(absl::string_view name, Value* value) {
  if (!values_.emplace(name, value).second) {
    return Invalid("the value ", Quoted(name), " is defined twice");
  }
  value->name = std::string(name);
  return absl::OkStatus();
}

absl::StatusOr<Value*> GraphImporter::Resolve(absl::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return Invalid("nothing defines the value ", Quoted(name));
  return found->second;
}

absl::Status GraphImporter::AddInitializer(absl::string_view name,
                                           absl::StatusOr<Constant> constant) {
  if (!constant.ok()) {
    return WithContext(constant.status(), absl::StrCat("initializer ", Quoted(name)));
  }
  return Define(name, graph_.AddConstant(*std::move(constant)));
}

absl::Status GraphImporter::AddInput(const ValueInfoProto& input) {
  // Old files list every initializer as an input too.
  const auto earlier = values_.find(input.name);
  if (earlier != values_.end() && earlier->second->constant) return absl::OkStatus();

  const std::string context = absl::StrCat("input ", Quoted(input.name));
  if (!input.other_kind.empty()) {
    return Unsupported(context, " is ", input.other_kind, "; only dense tensors are supported");
  }
  const absl::StatusOr<DataType> element = ElementType(input.element_type);
  if (!element.ok()) return WithContext(element.status(), context);
  STROP_ASSIGN_OR_RETURN(Value * value,
                         graph_.AddInput(std::string(input.name), {*element, input.shape}));
  return Define(input.name, value);
}

absl::Status GraphImporter::AddNodes(const std::vector<NodeProto>& nodes) {
  STROP_ASSIGN_OR_RETURN(const std::vector<const NodeProto*> order, InRunningOrder(nodes));
  Builder builder(graph_);
  for (const NodeProto* node : order) {
    builder.SetOrigin(node->name);
    const absl::Status status = AddNode(*node, builder);
    // The builder's error names the node already, and any other follows from it.
    STROP_RETURN_IF_ERROR(builder.status());
    if (!status.ok()) return WithContext(status, Describe(*node));
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::AddNode(const NodeProto& proto, Builder& builder) {
  const Operator& op = *FindOperator(proto);
  NodeImport node{proto, opsets_.at(proto.domain), builder};
  if (node.output_count() == 0) return Invalid("it has no outputs");
  STROP_RETURN_IF_ERROR(ReadInputs(op, node));
  for (const AttributeProto& attribute : proto.attributes) {
    STROP_RETURN_IF_ERROR(ReadAttribute(op, attribute, node));
  }
  STROP_RETURN_IF_ERROR(op.adapter != nullptr ? op.adapter(node) : node.Emit());
  if (node.output_count() > std::ssize(node.outputs)) {
    return Invalid("it has ", node.output_count(), " outputs, and gives at most ",
                   node.outputs.size());
  }
  for (int i = 0; i < node.output_count(); ++i) {
    if (!proto.outputs[i].empty()) STROP_RETURN_IF_ERROR(Define(proto.outputs[i], node.outputs[i]));
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::ReadInputs(const Operator& op, NodeImport& node) const {
  const Names& names = node.proto.inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    STROP_ASSIGN_OR_RETURN(Value * value, Resolve(names[i]));
    node.SetInput(i, value);
  }
  if (std::ssize(node.inputs) > op.most_inputs) {
    return Invalid("it has ", node.inputs.size(), " inputs, and takes at most ", op.most_inputs);
  }
  for (int i = 0; i < op.required_inputs; ++i) {
    if (node.input(i) == nullptr) return Invalid("input ", i, " is missing");
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::ReadAttribute(const Operator& op, const AttributeProto& attribute,
                                          NodeImport& node) {
  // A hint about memory, up to opset 5.
  if (attribute.name == "consumed_inputs") return absl::OkStatus();
  const auto refuse = [&](absl::string_view reason) {
    return Invalid("the attribute ", Quoted(attribute.name), " ", reason);
  };
  if (!op.HasAttribute(attribute.name)) return refuse("is not one of this operator's");
  if (!attribute.reference.empty()) return refuse("refers to a function's, outside any function");
  if (node.attrs.Has(attribute.name)) return refuse("is given twice");
  if (attribute.plain) {
    node.attrs.Set(attribute.name, *attribute.plain);
    // Some exporters write the default of auto_pad or a mode as an empty string.
    if (node.Says(attribute.name, "")) node.attrs.Erase(attribute.name);
    return absl::OkStatus();
  }
  if (attribute.tensor.empty() && attribute.sparse_tensor.empty())
    return refuse("has the wrong type");
  STROP_ASSIGN_OR_RETURN(node.tensor, attribute.tensor.empty()
                                          ? tensors_.Read(attribute.sparse_tensor[0])
                                          : tensors_.Read(attribute.tensor[0]));
  node.attrs.Set(attribute.name, Tensor());
  return absl::OkStatus();
}

}  // namespace strop::onnx
