#include "schema/formats/onnx/subgraph_writer.h"

namespace strop::onnx {
namespace {

Binding WithValues(Binding binding, absl::FunctionRef<Value*(Value*)> replace) {
  if (binding.value != nullptr) binding.value = replace(binding.value);
  if (binding.sequence) binding.sequence = binding.sequence->Captured(replace);
  return binding;
}

}  // namespace

absl::StatusOr<const GraphProto*> SubgraphProto(const NodeImport& node, absl::string_view name) {
  const auto found = node.subgraphs.find(name);
  if (found == node.subgraphs.end()) return Invalid("the graph ", Quoted(name), " is missing");
  return found->second;
}

void AppendPassedValues(const Binding& outer, std::vector<Value*>& values) {
  WithValues(outer, [&](Value* value) {
    if (!value->constant) values.push_back(value);
    return value;
  });
}

absl::Status YieldResults(NodeImport& node, absl::Span<const NodeResult> results,
                          absl::Span<Value* const> outputs) {
  for (const auto& [output, start, common] : results) {
    if (start) {
      const Sequence rest =
          Sequence::Of(PackedTensors{outputs[output], outputs[output + 1], common});
      node.sequence_outputs.emplace(node.outputs.size(), start->Plus(node.builder, rest));
    }
    node.outputs.push_back(start ? nullptr : outputs[output]);
  }
  return absl::OkStatus();
}

absl::StatusOr<Captures> Captures::Of(const NodeImport& node, bool repeats) {
  Captures captures;
  for (const absl::string_view name : node.proto.captures) {
    STROP_ASSIGN_OR_RETURN(Binding outer, node.scope->Resolve(name));
    if (repeats && outer.sequence) outer.sequence = outer.sequence->ForRandomAccess(node.builder);
    AppendPassedValues(outer, captures.passed);
    captures.named.emplace_back(name, std::move(outer));
  }
  return captures;
}

SubgraphWriter::SubgraphWriter(const NodeImport& node, const Captures& captures, InputShapes shapes)
    : node_(node), captures_(captures), shapes_(shapes), builder_(*graph_) {
  builder_.SetOrigin(node.proto.name);
}

Value* SubgraphWriter::AddInput(const std::string& name, const TensorType& type) {
  return *graph_->AddInput(name, type);
}

Value* SubgraphWriter::AddInputFor(const Value* outer) {
  return AddInput(outer->name,
                  shapes_ == InputShapes::kKept ? outer->type : TensorType{outer->type.element});
}

Binding SubgraphWriter::AddInputsFor(Binding outer) {
  return WithValues(std::move(outer), [&](const Value* value) {
    return value->constant ? graph_->AddConstant(value->constant, value->name) : AddInputFor(value);
  });
}

absl::StatusOr<Bindings> SubgraphWriter::Import(const GraphProto& proto,
                                                absl::Span<const Binding> arguments) {
  STROP_RETURN_IF_ERROR(builder_.status());
  GraphImporter inner = node_.scope->Nested(*graph_);
  for (const auto& [name, outer] : captures_.named) inner.Capture(name, AddInputsFor(outer));
  return inner.ImportBody(proto, arguments);
}

absl::StatusOr<std::shared_ptr<const Graph>> SubgraphWriter::Finish(
    absl::Span<Value* const> outputs) {
  STROP_RETURN_IF_ERROR(builder_.status());
  for (Value* output : outputs) graph_->AddOutput(output->name, output);
  return graph_;
}

}  // namespace strop::onnx
