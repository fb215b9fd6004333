#include "schema/formats/onnx/reader.h"

#include <set>

#include "absl/strings/ascii.h"

#include "schema/formats/onnx/graph_importer.h"
#include "schema/formats/onnx/node_order.h"
#include "schema/formats/unsupported_operators.h"

namespace strop {
namespace onnx {
namespace {

// Subgraphs included.
void ForEachNode(const GraphProto& graph, absl::FunctionRef<void(const NodeProto&)> visit) {
  for (const NodeProto& node : graph.nodes) {
    visit(node);
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& subgraph : attribute.graphs) ForEachNode(subgraph, visit);
    }
  }
}

absl::StatusOr<Opsets> ReadOpsets(const std::vector<OpsetImport>& imports) {
  Opsets opsets;
  for (const auto& [domain, version] : imports) {
    // Of several, the specification takes the highest.
    opsets[domain] = std::max(opsets[domain], version);
    if (domain.empty() && version > kNewestOpset) {
      return Unsupported("the model uses opset ", version, ", and the newest supported is ",
                         kNewestOpset);
    }
  }
  return opsets;
}

// Files import domains that they never use, so only nodes are refused.
absl::Status CheckOperators(const ModelProto& model, const Opsets& opsets) {
  std::set<std::pair<absl::string_view, absl::string_view>> functions;
  for (const FunctionProto& function : model.functions) {
    functions.emplace(function.domain, function.name);
  }
  UnsupportedOperators unsupported;
  const NodeProto* without_opset = nullptr;
  ForEachNode(model.graph, [&](const NodeProto& node) {
    const Operator* op = FindOperator(node);
    const auto opset = opsets.find(node.domain);
    if (op == nullptr) {
      const bool is_function = functions.contains({node.domain, node.op_type});
      unsupported.Add(
          absl::StrCat(OperatorName(node), is_function ? ", a function of the model" : ""),
          node.name);
    } else if (opset == opsets.end()) {
      if (without_opset == nullptr) without_opset = &node;
    } else if (opset->second < op->oldest_opset) {
      unsupported.Add(absl::StrCat(op->name, " of opset ", opset->second, ", supported from opset ",
                                   op->oldest_opset),
                      node.name);
    }
  });
  if (without_opset != nullptr) {
    return Invalid("the ONNX file is truncated or incomplete: it has no opset for ",
                   Describe(*without_opset));
  }
  return unsupported.status();
}

std::map<std::string, std::string> ReadMetadata(const ModelProto& model) {
  std::map<std::string, std::string> metadata;
  std::string producer = absl::StrCat(model.producer_name, " ", model.producer_version);
  absl::StripAsciiWhitespace(&producer);
  if (!producer.empty()) metadata["producer"] = producer;
  if (!model.doc_string.empty()) metadata["description"] = std::string(model.doc_string);
  for (const auto& [key, value] : model.metadata) metadata[std::string(key)] = std::string(value);
  return metadata;
}

}  // namespace
}  // namespace onnx

absl::StatusOr<ModelDefinition> ReadOnnx(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const onnx::ModelProto proto, onnx::ParseModel(file.view()));
  STROP_ASSIGN_OR_RETURN(const onnx::Opsets opsets, onnx::ReadOpsets(proto.opsets));
  STROP_RETURN_IF_ERROR(onnx::CheckOperators(proto, opsets));

  ModelDefinition model;
  model.metadata = onnx::ReadMetadata(proto);
  onnx::TensorReader tensors(file, options.folder);
  onnx::GraphImporter importer(model.signatures.emplace_back().graph, opsets, tensors);
  STROP_RETURN_IF_ERROR(importer.Import(proto.graph));
  return model;
}

std::vector<std::string> SupportedOnnxOperators() {
  std::vector<std::string> names;
  for (const onnx::Operator& op : onnx::AllOperators()) names.emplace_back(op.name);
  return names;
}

}  // namespace strop
