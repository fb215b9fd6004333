// The ONNX operators that Strop imports.
#pragma once

#include <string>
#include <vector>

#include "schema/formats/onnx/node_import.h"

namespace strop::onnx {

inline constexpr int64_t kNewestOpset = 29;

// A row of the table. It lists ONNX's inputs and attributes, from all supported opsets together, so
// that a file cannot set what only the graph's operator has, such as a fused activation.
struct Operator {
  // "Conv", or with a domain "com.microsoft.FusedConv".
  absl::string_view name;
  // Before this opset the operator meant something else.
  int oldest_opset;
  // This many leading inputs cannot be omitted.
  int required_inputs;
  int most_inputs;
  // Separated by spaces. "name=0" is accepted only with the value 0, as any other switches on a
  // feature that Strop lacks.
  absl::string_view attributes;
  // Null if the node is the graph's operator of the same name, as it stands.
  Adapter adapter = nullptr;
  // The adapter is right for inputs of 2 or 4 bits, which are widened to bytes.
  bool takes_narrow = false;
  // Inputs may be sequences, and the adapter checks which.
  bool takes_sequences = false;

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
