#include "schema/graph/copier.h"

#include "schema/graph/op_def.h"

namespace strop {

Value* GraphCopier::CopyOf(const Value* source) {
  if (source == nullptr) return nullptr;
  Value*& copy = copies_[source->id];
  if (copy == nullptr && source->constant) {
    copy = target_.AddConstant(source->constant, source->name);
    copy->type.quantization = source->type.quantization;
  }
  return copy;
}

absl::StatusOr<Node*> GraphCopier::CopyNode(const Node& node, Node* before) {
  NodeSpec spec{.op = node.op,
                .params = node.params,
                .output_count = static_cast<int>(node.outputs.size()),
                .name = node.name,
                .sources = node.sources};
  spec.inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) spec.inputs.push_back(CopyOf(input));
  STROP_ASSIGN_OR_RETURN(Node * copy, target_.AddNode(std::move(spec), before));
  copy->strictness = node.strictness;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    copy->outputs[i]->name = node.outputs[i]->name;
    Map(node.outputs[i], copy->outputs[i]);
  }
  return copy;
}

absl::StatusOr<Graph> CopyGraph(const Graph& graph, absl::Span<const TensorType> input_types) {
  Graph copy;
  GraphCopier copier(graph, copy);
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Port& port = graph.inputs()[i];
    const TensorType& type = input_types.empty() ? port.type : input_types[i];
    STROP_ASSIGN_OR_RETURN(Value * input, copy.AddInput(port.name, type, port.metadata));
    copier.Map(port.value, input);
  }
  for (const Node& node : graph.nodes()) STROP_RETURN_IF_ERROR(copier.CopyNode(node).status());
  for (const Port& port : graph.outputs()) {
    copy.AddOutput(port.name, copier.CopyOf(port.value), port.metadata, port.type.quantization);
  }
  return copy;
}

}  // namespace strop
