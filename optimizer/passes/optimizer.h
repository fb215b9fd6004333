// The graph optimizer's pass manager. Its rewrites do not depend on the CPU.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "schema/graph/model_definition.h"

namespace strop {

struct Pass;

// One rule applied to one node, or one pass over the whole graph.
struct Rewrite {
  absl::string_view pass;
  // Both are empty for a pass over the whole graph.
  std::string node;
  // Each of the node's outputs, and the value that took its place.
  std::vector<std::pair<const Value*, Value*>> replacements;
};

struct OptimizerOptions {
  // From PassNames(). Any other name is refused.
  std::set<std::string> disabled_passes;
  // Sees the graph as it arrives, named "input", and after every pass that changed it.
  std::function<void(absl::string_view pass, const Graph& graph)> observer;
  // Sees each rewrite once it is made, and may rename its values.
  std::function<void(const Rewrite& rewrite)> rewrite_observer;
  // The optimizer stops after this many rewrites, so that a faulty one can be found by bisection.
  std::optional<int> most_rewrites;
  // A pass that runs before all others. Tests use it to inject faulty rules.
  const Pass* extra_pass = nullptr;
};

// A rewrite whose pattern matched, but which was not safe.
struct DeclinedRewrite {
  std::string node;
  std::string reason;
};

struct PassReport {
  std::string name;
  // The text after the count in a report, such as "batch norms folded into weights".
  std::string summary;
  int rewrites = 0;
  std::vector<DeclinedRewrite> declined;
};

struct OptimizerReport {
  int nodes_before = 0;
  int nodes_after = 0;
  // The passes that rewrote or declined something, in the order in which they run.
  std::vector<PassReport> passes;
  // How often a pass tried its rules on a node.
  int nodes_visited = 0;
  // How often a node's shape rule ran again because a rewrite had changed its inputs.
  int nodes_inferred_again = 0;
};

std::vector<std::string> PassNames();

absl::StatusOr<OptimizerReport> Optimize(Graph& graph, const OptimizerOptions& options = {});
// Optimizes every signature, and marks the model as optimized.
absl::StatusOr<OptimizerReport> Optimize(ModelDefinition& model,
                                         const OptimizerOptions& options = {});

}  // namespace strop
