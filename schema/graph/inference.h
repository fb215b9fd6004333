#pragma once

#include <optional>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/graph/op_def.h"

namespace strop {

// Shape inference tracks the values of integer tensors up to this length. Longer ones are data, not
// shapes.
inline constexpr int64_t kMostTrackedElements = 64;

struct InferredOutput {
  TensorType type;
  std::optional<std::vector<Dim>> elements;
};

// What a shape rule sees of a node. The signature has been checked, and every
// input's rank is known. An output whose shape the rule does not set has an unknown rank.
class Inference {
 public:
  Inference(Node& node, std::vector<InferredOutput>& outputs) : node_(node), outputs_(outputs) {}

  const Node& node() const { return node_; }
  template <typename Part>
  const Part& params() const {
    return node_.params.Get<Part>();
  }
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }

  bool has_input(int input) const { return node_.input(input) != nullptr; }
  DataType type(int input = 0) const { return node_.inputs[input]->type.element; }
  const Shape& shape(int input = 0) const { return *node_.inputs[input]->type.shape; }
  int64_t rank(int input = 0) const { return std::ssize(shape(input)); }

  // The contents of an input that the output's shape depends on, or nothing if they are not known
  // yet. Asking is how the planner learns that it must wait for them.
  std::optional<Tensor> Data(int input);
  std::optional<Dims> ConstantInts(int input);
  // The same, where symbolic elements will do.
  std::optional<std::vector<Dim>> Ints(int input);
  // For passing contents on through SetElements; the planner does not wait for these.
  std::optional<std::vector<Dim>> TrackedInts(int input) const;

  // Sizes that cannot be told yet are Dim::Unknown().
  void SetShape(Shape shape, int output = 0) { outputs_[output].type.shape = std::move(shape); }
  // In row-major order. Ignored unless the output is int32 or int64, and short.
  void SetElements(std::vector<Dim> elements, int output = 0);

 private:
  Node& node_;
  std::vector<InferredOutput>& outputs_;
};

// Checks a node that is about to be added, fills in default parameters and derives its outputs.
absl::StatusOr<std::vector<InferredOutput>> CheckAndInfer(Node& node, int output_count);

// The contents of a short integer constant, or a value's tracked elements.
std::optional<std::vector<Dim>> KnownElements(const Value& value);

}  // namespace strop
