#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schema/formats/onnx/decomposer.h"
#include "schema/formats/onnx/messages.h"
#include "schema/formats/onnx/sequence.h"

namespace strop::onnx {

class GraphImporter;

// One node of the file on its way into the graph. An adapter edits the inputs and attributes and
// calls Emit, or decomposes the node with the builder and sets the outputs itself.
struct NodeImport {
  const NodeProto& proto;
  // The version that the model imports of the node's domain.
  int64_t opset;
  Decomposer& builder;
  const GraphImporter* scope;
  // Null for an omitted input. Those that the operator requires are there.
  std::vector<Value*> inputs;
  // Only names that the operator's line in the table lists, but of any kind.
  Attributes attrs;
  // The attributes that are tensors. One may be a whole layer's weights, so they are not loaded,
  // and `attrs` holds empty stand-ins.
  std::map<absl::string_view, Constant> tensors;
  std::map<absl::string_view, const GraphProto*> subgraphs;
  // New values, at least output_count() of them. Null for one that is not supported.
  std::vector<Value*> outputs;
  // Why an output is null. The file is refused with it only if something reads that output.
  absl::Status output_refusal;
  // The bit width, if an input or the output holds sub-byte integers that are widened to a byte
  // each.
  int narrow_input_bits = 0;
  int narrow_output_bits = 0;
  // The inputs and outputs that are sequences, by index. They are null in the lists above.
  std::map<size_t, Sequence> sequences;
  std::map<size_t, Sequence> sequence_outputs;
  // Set if the output stands for a sequence of maps: see Binding.
  std::shared_ptr<const std::vector<std::string>> map_keys;

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  void SetInput(size_t index, Value* value);
  // Refuses a node that omits any of these inputs.
  absl::Status Require(std::initializer_list<int> indices) const;
  // Not counting omitted ones at the end.
  int output_count() const;
  bool NamesOutput(size_t index) const {
    return index < proto.outputs.size() && !proto.outputs[index].empty();
  }

  // Removes an attribute and returns it. Nothing if it is absent.
  template <typename T>
  absl::StatusOr<std::optional<T>> Take(absl::string_view name) {
    const Attribute* found = attrs.Find(name);
    if (found == nullptr) return std::optional<T>();
    if (!std::holds_alternative<T>(*found)) {
      return Invalid("the attribute ", Quoted(name), " has the wrong type");
    }
    std::optional<T> value = std::get<T>(*found);
    attrs.Erase(name);
    return value;
  }
  template <typename T>
  absl::StatusOr<T> TakeOr(absl::string_view name, T usual) {
    STROP_ASSIGN_OR_RETURN(const std::optional<T> value, Take<T>(name));
    return value.value_or(std::move(usual));
  }
  // Not a constant if the attribute is absent, or no tensor.
  Constant TakeTensor(absl::string_view name);
  // An integer that must be there, be positive and fit 32 bits.
  absl::StatusOr<int64_t> CountOf(absl::string_view name) const;
  // An attribute that is an element type. `usual` if it is absent or 0.
  absl::StatusOr<DataType> TakeType(absl::string_view name, DataType usual);
  // Whether an attribute is this string.
  bool Says(absl::string_view name, absl::string_view text) const;

  // Adds one node with the present inputs and attributes. Its errors, like those of every node
  // added, are in the builder's status.
  absl::Status Emit(OpId op);
  // The same, for the graph's operator of the same name.
  absl::Status Emit();
  // Adds a node with the present attributes as one step of a decomposition, and returns its output.
  Value* AddWithAttributes(OpId op, std::vector<Value*> operands);
  absl::Status Yield(Value* output);
  absl::Status Yield(Sequence output);
};

using Adapter = absl::Status (*)(NodeImport& node);

}  // namespace strop::onnx
