// The one graph that every format becomes. Operators have ONNX's names and the meaning of opset 23.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "schema/graph/op_def.h"
#include "schema/tensor/constant.h"
#include "schema/tensor/tensor_type.h"

namespace strop {

struct Node;

// A graph input, a constant, or a node's output.
struct Value {
  // Below Graph::value_count(), for indexing side tables.
  int id = 0;
  std::string name;
  TensorType type;
  Constant constant;
  // The contents of a small integer tensor that is not a constant, such as a Shape's result.
  std::optional<Shape> elements;
  // These two are only for a graph whose sizes are an example (see lowering/specialize.h). Bit i is
  // set if axis i may have another size in another run.
  uint32_t dynamic_axes = 0;
  // The contents in the example, if binding knows them and they are no constant.
  std::shared_ptr<const std::byte> contents;

  Node* producer = nullptr;
  // The nodes that read it. A node is listed once for each input through which it does.
  std::vector<Node*> readers;
  // How many of the graph's outputs this is.
  int output_uses = 0;

  bool is_used() const { return !readers.empty() || output_uses > 0; }
  // -1 if unknown.
  int64_t rank() const { return type.shape ? std::ssize(*type.shape) : -1; }
  // Nothing unless every size is a constant.
  std::optional<Dims> dims() const { return type.shape ? ToDims(*type.shape) : std::nullopt; }
};

// Numerical shortcuts that kernels must not take for a node, because of what the graph does with
// its result. These are not stored in files.
struct Strictness {
  // No Winograd: each output must be summed from its own terms, not mixed with the rest of a tile.
  bool direct_sums = false;
  // Subnormal numbers must not be flushed to zero, even in a convolution or GEMM.
  bool keeps_subnormals = false;
  // The node reads a subnormal constant, or a value that is computed from one.
  bool meets_subnormals = false;
};

struct Node {
  const OpDef* op = nullptr;
  std::string name;
  // The nodes of the source model that this one stands for.
  std::vector<std::string> sources;
  // Null for an omitted input. The last one is never null.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  Params params;
  // Worked out once the graph is final, before it is shared. Copies of the node inherit it.
  mutable Strictness strictness;

  // Null if omitted.
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output() const { return outputs.front(); }
  bool Is(OpId id) const { return op->id == id; }
  // Its parameters if it is this operator, and else null.
  template <typename P>
  const P* As(const Op<P>& id) const {
    return Is(id) ? &params.Get<P>() : nullptr;
  }
  std::string Describe() const;

 private:
  friend class Graph;
  std::list<Node>::iterator position_;
};

// What a model says about one of its inputs or outputs, beyond its type.
struct PortMetadata {
  // Sizes that the file suggests for a dynamic input.
  std::optional<Dims> default_dims;
  // An image input is (pixel - mean) / deviation, with one number or one per channel.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::vector<std::string> labels;
};

// An input or output as callers see it. Rewrites change the value behind it, never the port.
struct Port {
  std::string name;
  // As declared, with the file's own names for dynamic dimensions.
  TensorType type;
  Value* value = nullptr;
  PortMetadata metadata;
};

// Refuses sizes that the input's declared shape, or the limits, rule out.
absl::Status CheckInputDims(const Port& input, DimSpan dims);

// "node 'conv1' (Conv)", to begin a message.
std::string DescribeNode(absl::string_view name, absl::string_view op);

struct NodeSpec {
  const OpDef* op = nullptr;
  std::vector<Value*> inputs;
  // Of the type that the operator declares, or empty for its defaults.
  Params params;
  int output_count = 1;
  std::string name;
  // Defaults to the name.
  std::vector<std::string> sources;
};

// Nodes are always in an order in which they can run, and always valid: types and shapes are
// derived and checked as each is added. Pointers to nodes and values stay valid when the graph
// grows or moves.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Sizes that are not constants are dynamic. Each is independent of all others, whatever its name:
  // exporters reuse names such as "?" for sizes that differ.
  absl::StatusOr<Value*> AddInput(std::string name, TensorType type, PortMetadata metadata = {});
  Value* AddConstant(Constant constant, std::string name = "");
  // Appends the node, or inserts it before `before`. An error names the node, and changes nothing.
  absl::StatusOr<Node*> AddNode(NodeSpec spec, Node* before = nullptr);
  // `quantization` tells callers what the stored numbers mean.
  void AddOutput(std::string name, Value* value, PortMetadata metadata = {},
                 std::shared_ptr<const Quantization> quantization = nullptr);

  // Makes every node and graph output that reads `old_value` read `new_value`.
  void ReplaceUses(Value* old_value, Value* new_value);
  // Any readers of its outputs are left with values that no node makes.
  void RemoveNode(Node* node);
  // Removes the nodes that no output depends on, and returns how many.
  int RemoveDeadNodes();

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::list<Node>& nodes() const { return nodes_; }
  std::list<Node>& nodes() { return nodes_; }
  int value_count() const { return static_cast<int>(values_.size()); }

 private:
  Value* NewValue(std::string name, TensorType type);

  std::deque<Value> values_;
  std::list<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace strop
