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
  std::optional<Shape> elements;
};

// An input as binding knows it.
struct SizedInput {
  // Null if omitted.
  const Dims* dims = nullptr;
  // Set for each of OpDef::shaping_inputs.
  const std::byte* contents = nullptr;
};

// What a shape rule sees of a node. The signature has been checked, and every
// input's rank is known. An output whose shape the rule does not set has an unknown rank.
class Inference {
 public:
  // For a node that is being added to a graph.
  Inference(const Node& node, absl::Span<InferredOutput> outputs)
      : node_(node), outputs_(outputs) {}
  // For binding: `sized` and their `shapes` stand in for what the node's graph knows of its inputs.
  Inference(const Node& node, absl::Span<const SizedInput> sized, absl::Span<const Shape> shapes,
            absl::Span<InferredOutput> outputs)
      : node_(node), outputs_(outputs), sized_(sized), shapes_(shapes), is_binding_(true) {}

  // For its operator, parameters and element types. Shapes and contents must come from this class.
  const Node& node() const { return node_; }
  // The rule has accepted this node before, at other sizes. So it may skip checks that no size
  // affects, and need not track elements. It should not touch the heap, other than through Shape.
  bool is_binding() const { return is_binding_; }
  template <typename Part>
  const Part& params() const {
    return node_.params.Get<Part>();
  }
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }

  bool has_input(int input) const { return node_.input(input) != nullptr; }
  DataType type(int input = 0) const { return node_.inputs[input]->type.element; }
  const Shape& shape(int input = 0) const {
    const Value& value = *node_.inputs[input];
    return is_binding_ && !value.constant ? shapes_[input] : *value.type.shape;
  }
  int64_t rank(int input = 0) const { return std::ssize(shape(input)); }

  // The contents of one of OpDef::shaping_inputs, or nothing if they are not known yet.
  std::optional<Tensor> Data(int input) const;
  std::optional<Dims> ConstantInts(int input) const;
  // The same, where symbolic elements will do.
  std::optional<Shape> Ints(int input) const;
  // For passing contents on through SetElements. Nothing while binding.
  std::optional<Shape> TrackedInts(int input) const;

  // Sizes that cannot be told yet are Dim::Unknown().
  void SetShape(Shape shape, int output = 0) { outputs_[output].type.shape = std::move(shape); }
  // In row-major order. Ignored unless the output is int32 or int64, and short.
  void SetElements(Shape elements, int output = 0);

 private:
  const Node& node_;
  absl::Span<InferredOutput> outputs_;
  absl::Span<const SizedInput> sized_;
  absl::Span<const Shape> shapes_;
  bool is_binding_ = false;
};

// Runs the node's shape rule on other sizes than its graph has. `outputs` gets the result's sizes.
// For an operator that reads only shapes, `elements` gets the result itself.
absl::Status InferSizes(const Node& node, absl::Span<const SizedInput> inputs,
                        absl::Span<Dims> outputs, Dims& elements);

// Checks a node that is about to be added, fills in default parameters and derives its outputs.
absl::StatusOr<std::vector<InferredOutput>> CheckAndInfer(Node& node, int output_count);

// The contents of a short integer constant, or a value's tracked elements.
std::optional<Shape> KnownElements(const Value& value);

}  // namespace strop
