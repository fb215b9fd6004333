#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/formats/onnx/model_import.h"
#include "schema/formats/onnx/node_import.h"
#include "schema/formats/onnx/operators.h"
#include "schema/support/hash_table.h"

namespace strop::onnx {

// What a name stands for.
struct Binding {
  // Null for a sequence, and for an input that a function's caller omitted.
  Value* value = nullptr;
  // The bit width, if the file's integers are narrower than the bytes that the value holds them in.
  int narrow_bits = 0;
  // Set for an output that cannot be computed. Any use of its name fails with this.
  absl::Status refusal;
  std::optional<Sequence> sequence;
  // Set for ZipMap's sequence of maps. The value has a row for each map, and a column for each key.
  std::shared_ptr<const std::vector<std::string>> map_keys;
};

using Bindings = std::vector<Binding>;

// One scope of ONNX names, and the graph that its nodes go into. The scope is apart from the graph,
// and the opsets from the model, because a function's body has names and opsets of its own but
// shares its caller's graph, while a subgraph has its own graph and shares the opsets.
//
// Every node's operator must be known, and its domain among the opsets.
class GraphImporter {
 public:
  // Both must outlive the importer.
  GraphImporter(Graph& graph, ModelImport& model)
      : graph_(graph), model_(model), opsets_(&model.opsets) {}

  // The model's main graph.
  absl::Status Import(const GraphProto& proto);

  // An empty scope for a subgraph of one of this scope's nodes.
  GraphImporter Nested(Graph& graph) const;
  // Makes an outer value visible.
  void Capture(absl::string_view name, const Binding& binding) { outer_[name] = binding; }
  // Adds a subgraph's nodes, with `arguments` for its inputs, and returns its outputs.
  absl::StatusOr<Bindings> ImportBody(const GraphProto& proto, absl::Span<const Binding> arguments);

  const ModelImport& model() const { return model_; }
  // Every use of a name goes through here.
  absl::StatusOr<Binding> Resolve(absl::string_view name) const;

 private:
  using NamedAttributes = std::map<absl::string_view, const AttributeProto*>;

  absl::Status Define(absl::string_view name, const Binding& binding);
  absl::Status DefineOutputs(const NodeProto& proto, absl::Span<const Binding> outputs);
  // As Resolve, for uses that would reveal that sub-byte integers were widened.
  absl::StatusOr<Binding> ResolvePlain(absl::string_view name) const;
  absl::StatusOr<Bindings> ResolveOutputs(const GraphProto& proto) const;

  absl::Status AddInitializers(const GraphProto& proto);
  absl::Status AddInput(const ValueInfoProto& input);
  absl::Status AddNodes(const std::vector<NodeProto>& nodes);
  absl::Status AddNode(const NodeProto& proto, Decomposer& builder);
  absl::Status AddBuiltIn(const Operator& op, const NamedAttributes& attributes, NodeImport& node);
  absl::Status AddCall(const NodeProto& proto, const Function& function,
                       NamedAttributes attributes);

  absl::StatusOr<NamedAttributes> ResolveAttributes(const NodeProto& proto) const;
  absl::Status ReadInputs(const Operator& op, NodeImport& node) const;
  absl::Status ReadAttribute(absl::string_view name, const AttributeProto& attribute,
                             NodeImport& node);

  Graph& graph_;
  ModelImport& model_;
  const Opsets* opsets_;
  // Within a function: the attributes of the call, and "call/" to put before the names of nodes.
  const NamedAttributes* call_ = nullptr;
  std::string prefix_;
  int depth_ = 0;
  HashMap<absl::string_view, Binding> values_;
  HashMap<absl::string_view, Binding> outer_;
};

}  // namespace strop::onnx
