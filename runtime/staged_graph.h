// A graph as the runtime walks it: stages, the control flow between them, and the values that they
// hand on. It holds for all sizes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "optimizer/lowering/growing_axes.h"
#include "optimizer/lowering/stages.h"
#include "runtime/tensor_ref.h"

namespace strop {

struct StagedGraph;

// Values that pass between stages are numbered. The graph's inputs come first.
using Register = int;

// An If or a Loop.
struct ControlStep {
  const Node* node = nullptr;
  // -1 for an omitted input.
  std::vector<Register> inputs;
  // The other outputs follow it.
  Register first_output = 0;
  // If: then, else. Loop: the body.
  std::vector<std::shared_ptr<const StagedGraph>> subgraphs;
};

struct WiredStage {
  Stage cut;
  std::vector<Register> inputs;
  Register first_output = 0;
  std::vector<ControlStep> controls;
};

struct StagedGraph {
  struct ConstantRegister {
    Register index;
    Constant constant;
    // If not, only its sizes are passed on.
    bool is_read;
  };

  // For a graph whose constants are folded. What grows is stored with that axis outermost.
  static absl::StatusOr<std::shared_ptr<const StagedGraph>> Of(
      const std::shared_ptr<const Graph>& folded, std::string name,
      absl::Span<const Feedback> feedbacks);

  // "signature 0", "signature 0, stage 2, body 1". Stored plans go by it.
  std::string StageName(size_t stage) const;
  bool is_one_program() const { return stages.size() == 1 && stages.front().controls.empty(); }

  std::shared_ptr<const Graph> graph;
  std::string name;
  std::vector<WiredStage> stages;
  std::vector<ConstantRegister> constants;
  std::vector<Register> outputs;
  // By register: how often it is an input of a stage or control step, or an output of the graph.
  std::vector<int> reads;
  // What it was made from, so that other stagings of that share its folded constants.
  std::shared_ptr<const Graph> source;
};

}  // namespace strop
