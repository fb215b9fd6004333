// The messages of onnx.proto, as far as inference needs them. Views point into the file.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "schema/graph/attributes.h"
#include "schema/graph/onnx_source.h"
#include "schema/support/status.h"
#include "schema/tensor/tensor_type.h"

namespace strop::onnx {

// Subgraphs within subgraphs. It bounds every recursion over a model.
inline constexpr int kDeepestNesting = 32;

using Names = std::vector<absl::string_view>;
using KeyValues = std::vector<std::pair<absl::string_view, absl::string_view>>;

struct TensorProto {
  absl::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<absl::string_view> raw_data;
  // Runs of little-endian numbers.
  std::vector<absl::string_view> float_data;
  std::vector<absl::string_view> double_data;
  // int32_data, int64_data and uint64_data; the element type says which one a writer uses.
  std::vector<int64_t> integer_data;
  bool is_external = false;
  KeyValues external_data;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dims;
};

struct GraphProto;

// Only the member that the attribute's type calls for is set. For a type that no supported operator
// takes, none is.
struct AttributeProto {
  absl::string_view name;
  // In a function's body: the attribute of the call that gives the value.
  absl::string_view reference;
  // A number, a string, or a list of either.
  std::optional<Attribute> plain;
  // Each at most one.
  std::vector<TensorProto> tensor;
  std::vector<SparseTensorProto> sparse_tensor;
  std::vector<GraphProto> graphs;
};

struct NodeProto {
  // Made up from the operator and the node's place if the file gives none.
  std::string name;
  // Empty for ONNX's own operators.
  absl::string_view domain;
  absl::string_view op_type;
  absl::string_view overload;
  // An empty name is an omitted input or output.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
  // The names that its subgraphs take from outside, sorted.
  Names captures;
};

struct ValueInfoProto {
  absl::string_view name;
  // "a sequence", say. Empty for a tensor.
  absl::string_view other_kind;
  int64_t element_type = 0;
  std::optional<Shape> shape;
  OnnxPort declared;
};

// value_info is left out, and the types of outputs are only reported: exporters often get them
// wrong.
struct GraphProto {
  absl::string_view name;
  absl::string_view doc_string;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  Names outputs;
  std::vector<OnnxPort> declared_outputs;
};

struct OpsetImport {
  absl::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  absl::string_view domain;
  absl::string_view name;
  absl::string_view overload;
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attribute_defaults;
  std::vector<NodeProto> nodes;
  std::vector<OpsetImport> opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  absl::string_view producer_name;
  absl::string_view producer_version;
  absl::string_view domain;
  std::optional<int64_t> model_version;
  absl::string_view doc_string;
  GraphProto graph;
  std::vector<OpsetImport> opsets;
  KeyValues metadata;
  std::vector<FunctionProto> functions;
};

// Tells a truncated file from a damaged one.
absl::StatusOr<ModelProto> ParseModel(absl::string_view file);

}  // namespace strop::onnx
