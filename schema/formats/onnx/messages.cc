// Each Parse adds to its result, which is how protocol buffers merge a message given twice.
#include "schema/formats/onnx/messages.h"

#include <cstring>

#include "schema/formats/onnx/declared_type.h"
#include "schema/formats/onnx/node_order.h"
#include "schema/formats/onnx/wire.h"

namespace strop::onnx {
namespace {

using WireType = Fields::WireType;

template <typename List>
void AppendInts(const Fields& field, List& list) {
  ForEachVarint(field.Run(WireType::varint), [&](int64_t value) { list.push_back(value); });
}

void AppendFloats(const Fields& field, std::vector<float>& list) {
  const absl::string_view run = field.Run(WireType::fixed32);
  for (size_t offset = 0; offset < run.size(); offset += sizeof(float)) {
    std::memcpy(&list.emplace_back(), run.data() + offset, sizeof(float));
  }
}

template <typename Message>
Message& Only(std::vector<Message>& messages) {
  messages.resize(1);
  return messages.front();
}

absl::string_view ShortDomain(absl::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

KeyValues::value_type ParseKeyValue(absl::string_view bytes) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  KeyValues::value_type entry;
  for (Fields field(bytes, "a key and value"); field.Next();) {
    if (field.number() == kKey) entry.first = field.View();
    if (field.number() == kValue) entry.second = field.View();
  }
  return entry;
}

OpsetImport ParseOpset(absl::string_view bytes) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  OpsetImport opset;
  for (Fields field(bytes, "an opset import"); field.Next();) {
    if (field.number() == kDomain) opset.domain = ShortDomain(field.View());
    if (field.number() == kVersion) opset.version = field.Int();
  }
  return opset;
}

void ParseTensor(absl::string_view bytes, TensorProto& tensor) {
  enum : uint8_t {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kInt32Data = 5,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14
  };
  constexpr int64_t kExternal = 1;
  for (Fields field(bytes, "a tensor"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kDims) AppendInts(field, tensor.dims);
    if (number == kDataType) tensor.data_type = field.Int();
    if (number == kName) tensor.name = field.View();
    if (number == kRawData) tensor.raw_data = field.View();
    if (number == kFloatData) tensor.float_data.push_back(field.Run(WireType::fixed32));
    if (number == kDoubleData) tensor.double_data.push_back(field.Run(WireType::fixed64));
    if (number == kInt32Data || number == kInt64Data || number == kUint64Data) {
      AppendInts(field, tensor.integer_data);
    }
    if (number == kExternalData) tensor.external_data.push_back(ParseKeyValue(field.View()));
    if (number == kDataLocation) tensor.is_external = field.Int() == kExternal;
  }
}

void ParseSparseTensor(absl::string_view bytes, SparseTensorProto& tensor) {
  enum : uint8_t { kValues = 1, kIndices = 2, kDims = 3 };
  for (Fields field(bytes, "a sparse tensor"); field.Next();) {
    if (field.number() == kValues) ParseTensor(field.View(), tensor.values);
    if (field.number() == kIndices) ParseTensor(field.View(), tensor.indices);
    if (field.number() == kDims) AppendInts(field, tensor.dims);
  }
}

ValueInfoProto ParseValueInfo(absl::string_view bytes) {
  enum : uint8_t { kName = 1, kType = 2 };
  ValueInfoProto info;
  for (Fields field(bytes, "an input or output"); field.Next();) {
    if (field.number() == kName) info.name = field.View();
    if (field.number() == kType) ParseType(field.View(), info);
  }
  if (info.name.empty()) throw MalformedMessage("an input or output has no name");
  return info;
}

void ParseGraph(absl::string_view bytes, int depth, GraphProto& graph);

AttributeProto ParseAttribute(absl::string_view bytes, int depth) {
  enum : uint8_t {
    kName = 1,
    kFloat = 2,
    kInt = 3,
    kString = 4,
    kTensor = 5,
    kGraph = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kGraphs = 11,
    kType = 20,
    kReference = 21,
    kSparseTensor = 22
  };
  AttributeProto attribute;
  float real = 0;
  int64_t integer = 0;
  absl::string_view text;
  std::vector<float> reals;
  Dims integers;
  std::vector<std::string> texts;
  int64_t type = 0;
  uint32_t last_value_field = 0;
  for (Fields field(bytes, "an attribute"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kName) attribute.name = field.View();
    if (number == kReference) attribute.reference = field.View();
    if (number == kType) type = field.Int();
    if (number == kFloat) real = field.Float();
    if (number == kInt) integer = field.Int();
    if (number == kString) text = field.View();
    if (number == kFloats) AppendFloats(field, reals);
    if (number == kInts) AppendInts(field, integers);
    if (number == kStrings) texts.emplace_back(field.View());
    if (number == kTensor) ParseTensor(field.View(), Only(attribute.tensor));
    if (number == kSparseTensor) ParseSparseTensor(field.View(), Only(attribute.sparse_tensor));
    if (number == kGraph) ParseGraph(field.View(), depth + 1, Only(attribute.graphs));
    if (number == kGraphs) ParseGraph(field.View(), depth + 1, attribute.graphs.emplace_back());
    if (number >= kFloat && number <= kGraphs) last_value_field = number;
  }
  if (attribute.name.empty()) throw MalformedMessage("an attribute has no name");

  // An attribute of type n has its value in field n + 1, which a writer may leave out if it is zero
  // or empty. The oldest files give no type.
  const int64_t value_field = type > 0 && type < kGraphs ? type + 1 : last_value_field;
  if (value_field == kFloat) attribute.plain = real;
  if (value_field == kInt) attribute.plain = integer;
  if (value_field == kString) attribute.plain = std::string(text);
  if (value_field == kFloats) attribute.plain = std::move(reals);
  if (value_field == kInts) attribute.plain = std::move(integers);
  if (value_field == kStrings) attribute.plain = std::move(texts);
  return attribute;
}

void AppendNode(absl::string_view bytes, int depth, std::vector<NodeProto>& nodes) {
  enum : uint8_t {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8
  };
  NodeProto node;
  for (Fields field(bytes, "a node"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kInput) node.inputs.push_back(field.View());
    if (number == kOutput) node.outputs.push_back(field.View());
    if (number == kName) node.name = std::string(field.View());
    if (number == kOpType) node.op_type = field.View();
    if (number == kAttribute) node.attributes.push_back(ParseAttribute(field.View(), depth));
    if (number == kDomain) node.domain = ShortDomain(field.View());
    if (number == kOverload) node.overload = field.View();
  }
  if (node.op_type.empty()) throw MalformedMessage("a node has no operator");
  // Not "Conv_3", which PyTorch may have given to another node.
  if (node.name.empty()) node.name = absl::StrCat(node.op_type, "#", nodes.size());
  node.captures = OuterNames(node);
  nodes.push_back(std::move(node));
}

void ParseGraph(absl::string_view bytes, int depth, GraphProto& graph) {
  enum : uint8_t {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kDocString = 10,
    kInput = 11,
    kOutput = 12,
    kSparseInitializer = 15
  };
  if (depth > kDeepestNesting) {
    throw MalformedMessage(absl::StrCat("subgraphs nest more than ", kDeepestNesting, " deep"));
  }
  const auto check_named = [](const TensorProto& initializer) {
    if (initializer.name.empty()) throw MalformedMessage("an initializer has no name");
  };
  for (Fields field(bytes, "a graph"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kNode) AppendNode(field.View(), depth, graph.nodes);
    if (number == kName) graph.name = field.View();
    if (number == kDocString) graph.doc_string = field.View();
    if (number == kInput) graph.inputs.push_back(ParseValueInfo(field.View()));
    if (number == kOutput) {
      ValueInfoProto output = ParseValueInfo(field.View());
      graph.outputs.push_back(output.name);
      graph.declared_outputs.push_back(std::move(output.declared));
    }
    if (number == kInitializer) {
      ParseTensor(field.View(), graph.initializers.emplace_back());
      check_named(graph.initializers.back());
    }
    if (number == kSparseInitializer) {
      ParseSparseTensor(field.View(), graph.sparse_initializers.emplace_back());
      check_named(graph.sparse_initializers.back().values);
    }
  }
}

FunctionProto ParseFunction(absl::string_view bytes) {
  enum : uint8_t {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpset = 9,
    kDomain = 10,
    kDefault = 11,
    kOverload = 13
  };
  FunctionProto function;
  for (Fields field(bytes, "a function"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kName) function.name = field.View();
    if (number == kInput) function.inputs.push_back(field.View());
    if (number == kOutput) function.outputs.push_back(field.View());
    if (number == kNode) AppendNode(field.View(), 0, function.nodes);
    if (number == kOpset) function.opsets.push_back(ParseOpset(field.View()));
    if (number == kDomain) function.domain = ShortDomain(field.View());
    if (number == kDefault) function.attribute_defaults.push_back(ParseAttribute(field.View(), 0));
    if (number == kOverload) function.overload = field.View();
  }
  if (function.name.empty()) throw MalformedMessage("a function has no name");
  return function;
}

// Only the outermost fields can run past the end of the file. One further in that runs past its
// message is damage.
bool EndsWithinField(absl::string_view file) {
  try {
    for (Fields field(file, "the model"); field.Next();) {
    }
    return false;
  } catch (const protozero::end_of_buffer_exception&) {
    return true;
  }
}

absl::StatusOr<ModelProto> ParseWholeModel(absl::string_view file) {
  enum : uint8_t {
    kIrVersion = 1,
    kProducerName = 2,
    kProducerVersion = 3,
    kDomain = 4,
    kModelVersion = 5,
    kDocString = 6,
    kGraph = 7,
    kOpset = 8,
    kMetadata = 14,
    kFunction = 25
  };
  if (EndsWithinField(file)) {
    return Invalid("the ONNX file is truncated: it ends within a field, after ", file.size(),
                   " bytes");
  }
  ModelProto model;
  bool has_graph = false;
  for (Fields field(file, "the model"); field.Next();) {
    const uint32_t number = field.number();
    if (number == kIrVersion) model.ir_version = field.Int();
    if (number == kProducerName) model.producer_name = field.View();
    if (number == kProducerVersion) model.producer_version = field.View();
    if (number == kDomain) model.domain = field.View();
    if (number == kModelVersion) model.model_version = field.Int();
    if (number == kDocString) model.doc_string = field.View();
    if (number == kGraph) ParseGraph(field.View(), 0, model.graph);
    if (number == kOpset) model.opsets.push_back(ParseOpset(field.View()));
    if (number == kMetadata) model.metadata.push_back(ParseKeyValue(field.View()));
    if (number == kFunction) model.functions.push_back(ParseFunction(field.View()));
    has_graph |= number == kGraph;
  }
  // The opsets come after the graph, so a file that is cut between two fields loses at least them.
  if (!has_graph || model.opsets.empty()) {
    return Invalid("the ONNX file is truncated or incomplete: it has no ",
                   has_graph ? "opset" : "graph");
  }
  return model;
}

}  // namespace

absl::StatusOr<ModelProto> ParseModel(absl::string_view file) {
  try {
    return ParseWholeModel(file);
  } catch (const MalformedMessage& error) {
    return Invalid("the ONNX file is damaged: ", error.what());
  } catch (const protozero::end_of_buffer_exception&) {
    return Invalid("the ONNX file is damaged: a field runs past the message that holds it");
  } catch (const protozero::exception&) {
    return Invalid("the ONNX file is damaged: it is not a valid protocol buffer");
  }
}

}  // namespace strop::onnx
