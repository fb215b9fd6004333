// The graph's subgraphs are closed, so what ONNX's read from outside by name becomes further
// inputs.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "schema/formats/onnx/graph_importer.h"

namespace strop::onnx {

// Whether a subgraph's inputs are declared with the shapes of their arguments. A subgraph that does
// not suit those shapes is imported again without them, as it may be there for other shapes and
// never run.
enum class InputShapes : uint8_t { kKept, kDropped };

template <typename Write>
auto WriteForAnyShapes(const Write& write) {
  auto written = write(InputShapes::kKept);
  if (absl::IsInvalidArgument(written.status())) written = write(InputShapes::kDropped);
  return written;
}

absl::StatusOr<const GraphProto*> SubgraphProto(const NodeImport& node, absl::string_view name);

// What a node's subgraphs read from outside.
struct Captures {
  // `repeats` is set for a loop, whose body should not rearrange a sequence in each iteration.
  static absl::StatusOr<Captures> Of(const NodeImport& node, bool repeats);

  std::vector<std::pair<absl::string_view, Binding>> named;
  // The node's last inputs. Constants are copied into the subgraph instead.
  std::vector<Value*> passed;
};

class SubgraphWriter {
 public:
  // The node and the captures must outlive the writer.
  SubgraphWriter(const NodeImport& node, const Captures& captures, InputShapes shapes);

  Decomposer& builder() { return builder_; }

  // The type must have passed CheckType.
  Value* AddInput(const std::string& name, const TensorType& type);
  // The subgraph's counterpart of one of the node's inputs.
  Value* AddInputFor(const Value* outer);
  Binding AddInputsFor(Binding outer);

  // Adds the inputs for the captures, and then the nodes.
  absl::StatusOr<Bindings> Import(const GraphProto& proto, absl::Span<const Binding> arguments);
  absl::StatusOr<std::shared_ptr<const Graph>> Finish(absl::Span<Value* const> outputs);

 private:
  const NodeImport& node_;
  const Captures& captures_;
  InputShapes shapes_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Decomposer builder_;
};

// Where one of the ONNX node's outputs is among those of the If or the Loop.
struct NodeResult {
  size_t output = 0;
  // Set for a sequence. That output and the next hold the rest of it, packed.
  std::optional<Sequence> start;
  CommonShape common;
};

absl::Status YieldResults(NodeImport& node, absl::Span<const NodeResult> results,
                          absl::Span<Value* const> outputs);

// Appends the values for which SubgraphWriter::AddInputsFor adds inputs.
void AppendPassedValues(const Binding& outer, std::vector<Value*>& values);

}  // namespace strop::onnx
