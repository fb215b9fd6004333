#include "schema/formats/onnx/reader.h"

#include <set>

#include "absl/strings/ascii.h"

#include "schema/formats/common/unsupported_operators.h"
#include "schema/formats/onnx/graph_importer.h"
#include "schema/formats/onnx/node_order.h"

namespace strop {
namespace onnx {
namespace {

// Subgraphs included.
void ForEachNode(const std::vector<NodeProto>& nodes,
                 absl::FunctionRef<void(const NodeProto&)> visit) {
  for (const NodeProto& node : nodes) {
    visit(node);
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& subgraph : attribute.graphs) ForEachNode(subgraph.nodes, visit);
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

absl::Status ReadFunctions(const ModelProto& proto, ModelImport& model) {
  for (const FunctionProto& function : proto.functions) {
    STROP_ASSIGN_OR_RETURN(Opsets opsets, ReadOpsets(function.opsets));
    if (!model.functions
             .try_emplace({function.domain, function.name, function.overload},
                          Function{&function, std::move(opsets)})
             .second) {
      return Invalid("the function ", Quoted(function.name), " is defined twice");
    }
  }
  return absl::OkStatus();
}

// Of an operator that Strop lacks, with the cause if that is its types.
std::string NameAndCause(const NodeProto& node) {
  const std::string name = OperatorName(node);
  for (const absl::string_view known :
       {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit",
        "ai.onnx.ml.CategoryMapper", "com.microsoft.Tokenizer"}) {
    if (name == known) return absl::StrCat(name, ", which works on strings");
  }
  const bool reads_maps = name == "ai.onnx.ml.CastMap" || name == "ai.onnx.ml.DictVectorizer";
  return absl::StrCat(name, reads_maps ? ", which works on maps" : "");
}

// Files import domains and define functions that they never use, so only nodes are refused.
absl::Status CheckOperators(const GraphProto& graph, const ModelImport& model) {
  UnsupportedOperators unsupported;
  const NodeProto* without_opset = nullptr;
  std::set<const Function*> called;
  std::vector<const Function*> unchecked;
  const auto check = [&](const NodeProto& node, const Opsets& opsets) {
    if (model.options.custom_operators.contains(OperatorName(node))) return;
    const Operator* op = FindOperator(node);
    const auto opset = opsets.find(node.domain);
    if (op == nullptr) {
      const Function* function = model.FindFunction(node);
      if (function == nullptr) unsupported.Add(NameAndCause(node), node.name);
      if (function != nullptr && called.insert(function).second) unchecked.push_back(function);
    } else if (opset == opsets.end()) {
      if (without_opset == nullptr) without_opset = &node;
    } else if (opset->second < op->oldest_opset) {
      unsupported.Add(absl::StrCat(op->name, " of opset ", opset->second, ", supported from opset ",
                                   op->oldest_opset),
                      node.name);
    }
  };
  ForEachNode(graph.nodes, [&](const NodeProto& node) { check(node, model.opsets); });
  while (!unchecked.empty()) {
    const Function& function = *unchecked.back();
    unchecked.pop_back();
    ForEachNode(function.proto->nodes,
                [&](const NodeProto& node) { check(node, function.opsets); });
  }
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

// `graph` is the imported one, whose inputs are the file's that have no default value.
OnnxSource DescribeSource(const ModelProto& model, const Graph& graph) {
  // Before this version every initializer had to be listed as an input, and none could be fed.
  constexpr int64_t kFirstWithDefaults = 4;
  OnnxSource source{.producer_name = std::string(model.producer_name),
                    .graph_name = std::string(model.graph.name),
                    .domain = std::string(model.domain),
                    .description = std::string(model.doc_string),
                    .graph_description = std::string(model.graph.doc_string),
                    .version = model.model_version,
                    .outputs = model.graph.declared_outputs};
  for (const auto& entry : model.metadata) source.metadata_keys.emplace_back(entry.first);
  for (const ValueInfoProto& input : model.graph.inputs) {
    const size_t next = source.inputs.size();
    if (next < graph.inputs().size() && graph.inputs()[next].name == input.name) {
      source.inputs.push_back(input.declared);
    } else if (model.ir_version >= kFirstWithDefaults) {
      source.initializers.emplace_back(input.name);
    }
  }
  return source;
}

}  // namespace
}  // namespace onnx

absl::StatusOr<ModelDefinition> ReadOnnx(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const onnx::ModelProto proto, onnx::ParseModel(file.view()));
  onnx::ModelImport shared{options, onnx::TensorReader(file, options)};
  STROP_ASSIGN_OR_RETURN(shared.opsets, onnx::ReadOpsets(proto.opsets));
  STROP_RETURN_IF_ERROR(onnx::ReadFunctions(proto, shared));
  STROP_RETURN_IF_ERROR(onnx::CheckOperators(proto.graph, shared));

  ModelDefinition model;
  model.metadata = onnx::ReadMetadata(proto);
  Graph& graph = model.signatures.emplace_back().graph;
  STROP_RETURN_IF_ERROR(onnx::GraphImporter(graph, shared).Import(proto.graph));
  model.onnx_source = std::make_shared<OnnxSource>(onnx::DescribeSource(proto, graph));
  return model;
}

std::vector<std::string> SupportedOnnxOperators() {
  std::vector<std::string> names;
  for (const onnx::Operator& op : onnx::AllOperators()) names.emplace_back(op.name);
  return names;
}

}  // namespace strop
