#pragma once

#include <map>
#include <tuple>

#include "schema/formats/common/read_options.h"
#include "schema/formats/onnx/messages.h"
#include "schema/formats/onnx/tensors.h"
#include "schema/support/hash_table.h"

namespace strop::onnx {

// The imported version of each domain.
using Opsets = HashMap<absl::string_view, int64_t>;

struct Function {
  const FunctionProto* proto = nullptr;
  Opsets opsets;
};

// What all scopes of one model share. A node's operator is looked up first among the custom
// operators, then in the table of operators, then among the model's functions.
struct ModelImport {
  const ReadOptions& options;
  TensorReader tensors;
  Opsets opsets;
  // By domain, name and overload.
  std::map<std::tuple<absl::string_view, absl::string_view, absl::string_view>, Function> functions;
  // Functions that call functions can make a small file stand for any number of nodes.
  int64_t nested_nodes = 0;

  const Function* FindFunction(const NodeProto& node) const {
    const auto found = functions.find({node.domain, node.op_type, node.overload});
    return found != functions.end() ? &found->second : nullptr;
  }
};

}  // namespace strop::onnx
