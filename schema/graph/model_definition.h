#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/graph/source_subgraph.h"
#include "schema/support/memory_budget.h"

namespace strop {

struct OnnxSource;
struct StoredPlan;

// State that lives from one run to the next, such as an LSTM's cell.
struct Variable {
  std::string name;
  Constant initial;
  // For a variable tensor of a .tflite file, the subgraph that it belongs to.
  std::optional<uint32_t> subgraph;
};

// One way to call a model. Most models have one; TFLite's may have several.
struct Signature {
  std::string name;
  Graph graph;
  // Indices of variables. The graph's last inputs read these, and its last outputs write those;
  // callers see only the ports before them.
  std::vector<int> variables_read;
  std::vector<int> variables_written;
  // What a TFLite signature calls each port. A port has no alias if its entry is empty or missing.
  std::vector<std::string> input_aliases;
  std::vector<std::string> output_aliases;
  // Only for a model that came from a .tflite file.
  std::optional<SourceSubgraph> source;

  absl::Span<const Port> inputs() const {
    return {graph.inputs().data(), graph.inputs().size() - variables_read.size()};
  }
  absl::Span<const Port> outputs() const {
    return {graph.outputs().data(), graph.outputs().size() - variables_written.size()};
  }
};

// The memory and time limits that a model was loaded with. These are not stored in files.
struct Allowance {
  std::shared_ptr<MemoryBudget> memory = std::make_shared<MemoryBudget>();
  // 0 for no limit.
  double seconds_per_run = 0;
  // The weights are in memory that the model owns, so the originals are freed once packed.
  bool frees_weights = false;
};

// What a model file holds, whatever its format.
struct ModelDefinition {
  // At least one. The first is the default.
  std::vector<Signature> signatures;
  std::vector<Variable> variables;
  // Free text: name, author, licence, and whatever else the file has.
  std::map<std::string, std::string> metadata;
  // Only for a model that came from an .onnx file, which has one signature and no variables.
  std::shared_ptr<const OnnxSource> onnx_source;
  // The graphs have been through the optimizer, so loading need not repeat it.
  bool optimized = false;
  // Null if there are none. They hold only for these very graphs and weights.
  std::shared_ptr<const std::vector<StoredPlan>> plans;
  // Set if the file has plans, and none can be used.
  std::string why_no_plans;
  Allowance allowance;
};

}  // namespace strop
