#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Writes a group of nodes as nested calls. The first error sticks: later calls add nothing and
// return a harmless placeholder, so check status() once, at the end.
class Builder {
 public:
  // Nodes are appended, or inserted before `before`.
  explicit Builder(Graph& graph, Node* before = nullptr) : graph_(graph), before_(before) {}

  // Nodes added from here on have this name, and stand for these source nodes.
  void SetOrigin(std::string name, std::vector<std::string> sources = {});

  // The compiler checks that the parameters are the operator's:
  //   Add(op::kConcat, parts, {.axis = 1})
  template <typename P>
  Value* Add(const Op<P>& op, std::vector<Value*> inputs, const std::type_identity_t<P>& params) {
    return Add(op, std::move(inputs), Params(params));
  }
  template <typename P>
  std::vector<Value*> AddWithOutputs(int output_count, const Op<P>& op, std::vector<Value*> inputs,
                                     const std::type_identity_t<P>& params) {
    return AddWithOutputs(output_count, op, std::move(inputs), Params(params));
  }
  // With the operator's default parameters, or those of another of its nodes.
  Value* Add(OpId op, std::vector<Value*> inputs, Params params = Params());
  std::vector<Value*> AddWithOutputs(int output_count, OpId op, std::vector<Value*> inputs,
                                     Params params = Params());
  // For importers, with the names that a file gives.
  std::vector<Value*> AddNamed(int output_count, absl::string_view op, std::vector<Value*> inputs,
                               Attributes attrs);

  Value* AddConstant(Constant constant) { return graph_.AddConstant(std::move(constant)); }
  // A one-dimensional int64 constant.
  Value* Ints(DimSpan values) { return AddConstant(Tensor::OfInts(values)); }
  Value* Scalar(DataType type, double value) { return AddConstant(Tensor::Scalar(type, value)); }
  // Adds nothing for the identity.
  Value* Transpose(Value* value, DimSpan permutation);

  const absl::Status& status() const { return status_; }
  // In the order of adding.
  const std::vector<Node*>& added() const { return added_; }
  Graph& graph() { return graph_; }

 private:
  // The outputs of a node that was just added, or placeholders after an error.
  std::vector<Value*> OutputsOf(const absl::StatusOr<Node*>& node, int output_count);

  Graph& graph_;
  Node* before_;
  std::string name_;
  std::vector<std::string> sources_;
  std::vector<Node*> added_;
  absl::Status status_;
};

}  // namespace strop
