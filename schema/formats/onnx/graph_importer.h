#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"

#include "schema/formats/onnx/messages.h"
#include "schema/formats/onnx/node_import.h"
#include "schema/formats/onnx/operators.h"
#include "schema/formats/onnx/tensors.h"

namespace strop::onnx {

// The imported version of each domain.
using Opsets = absl::flat_hash_map<absl::string_view, int64_t>;

// One scope of ONNX names, and the graph that its nodes go into. The scope is apart from the graph,
// and the opsets from the model, because a function's body has names and opsets of its own but
// shares its caller's graph, while a subgraph has its own graph and shares the opsets.
class GraphImporter {
 public:
  // All three must outlive the importer.
  GraphImporter(Graph& graph, const Opsets& opsets, TensorReader& tensors)
      : graph_(graph), opsets_(opsets), tensors_(tensors) {}

  // Every node's operator must be in the table, and its domain among the opsets.
  absl::Status Import(const GraphProto& proto);

 private:
  absl::Status Define(absl::string_view name, Value* value);
  // Every use of a name goes through here.
  absl::StatusOr<Value*> Resolve(absl::string_view name) const;

  absl::Status AddInitializer(absl::string_view name, absl::StatusOr<Constant> constant);
  absl::Status AddInput(const ValueInfoProto& input);
  absl::Status AddNodes(const std::vector<NodeProto>& nodes);
  absl::Status AddNode(const NodeProto& proto, Builder& builder);
  absl::Status ReadInputs(const Operator& op, NodeImport& node) const;
  absl::Status ReadAttribute(const Operator& op, const AttributeProto& attribute, NodeImport& node);

  Graph& graph_;
  const Opsets& opsets_;
  TensorReader& tensors_;
  absl::flat_hash_map<absl::string_view, Value*> values_;
};

}  // namespace strop::onnx
