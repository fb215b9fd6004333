// The optimization pipeline: the passes, and the order in which they run.
#pragma once

#include <vector>

#include "optimizer/passes/patch.h"

namespace strop {

struct Pass {
  // For --disable-pass.
  absl::string_view name;
  // The text after the number of rewrites in a report.
  absl::string_view summary;
  // Tried in order on every node, until one applies.
  std::vector<Rule> rules;
  // Runs after the rules. Returns the number of rewrites.
  int (*whole_graph)(Graph& graph) = nullptr;
  // Set if the rules look no further than the operands of the node and of its inputs' producers,
  // and decline where other readers are in the way. A later sweep then visits only what changed.
  bool is_local = false;
};

// Passes that repeat until none of them changes anything.
using PassList = std::vector<Pass>;

const std::vector<PassList>& AllPhases();

// Shared by merge-movement and sink-transposes: sinking a transpose pays only if it merges with its
// inverse in the same sweep.
void MergeTransposePair(Node& node, Patch& patch);

}  // namespace strop
