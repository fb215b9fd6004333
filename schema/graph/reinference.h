// Shape inference on a graph that is being rewritten, for only the nodes that a rewrite affects.
#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

// Gives each unknown size a symbol of its own, so that its later uses are provably equal.
void NameUnknownSizes(Value& value);

class Reinference {
 public:
  explicit Reinference(Graph& graph) : graph_(graph) {}

  // The readers of `old_value` read `new_value` now.
  void NoteReplacement(const Value& old_value, const Value& new_value);
  // For changes that were not noted one by one.
  void NoteAnyChange() { all_changed_ = true; }

  struct Outcome {
    int nodes_inferred = 0;
    bool changed_types = false;
  };
  // Derives afresh the outputs of each node that knows other things of its inputs than it did, and
  // so on downstream. An error names a node that turns out to be invalid.
  absl::StatusOr<Outcome> Run();

 private:
  bool HasChanged(const Value* value) const;
  void MarkChanged(const Value& value);

  Graph& graph_;
  // By value id.
  std::vector<bool> changed_;
  bool all_changed_ = false;
};

}  // namespace strop
