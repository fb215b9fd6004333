// The ONNX operators that Strop imports.
#pragma once

#include <string>
#include <vector>

#include "schema/formats/onnx/node_import.h"

namespace strop::onnx {

inline constexpr int64_t kNewestOpset = 29;

// The inputs and attributes are ONNX's, from all supported opsets together. They keep a file from
// reaching what the graph's operator has beyond them, such as a fused activation.
struct Operator {
  // "Conv", or with a domain "com.microsoft.FusedConv".
  absl::string_view name;
  // Before this opset the operator meant something else.
  int oldest_opset;
  // The first so many inputs cannot be omitted.
  int required_inputs;
  int most_inputs;
  // Separated by spaces. "name=0" switches on a feature that Strop lacks, unless it is 0.
  absl::string_view attributes;
  // Null if the node is the graph's operator of the same name, as it stands.
  Adapter adapter = nullptr;
  // The adapter is right for inputs of 2 or 4 bits, which are widened to bytes.
  bool takes_narrow = false;

  bool HasAttribute(absl::string_view attribute) const;
  bool TakesOnlyZero(absl::string_view attribute) const;
};

// Sorted by name. It includes the graph's operators that are declared with OnnxSince.
absl::Span<const Operator> AllOperators();

// The name under which the table and messages know a node's operator.
std::string OperatorName(const NodeProto& node);
// Null if there is none.
const Operator* FindOperator(const NodeProto& node);

}  // namespace strop::onnx
