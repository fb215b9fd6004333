#pragma once

#include "schema/graph/graph.h"
#include "schema/support/hash_table.h"

namespace strop {

// What is known of an input when a plan is made.
struct KnownInput {
  Dims dims;
  // Set if shapes in the graph depend on the input's contents.
  Constant contents;
};

// The results of folding that no input size has a part in, such as dequantized weights. Plans that
// share them share their packed forms too. Not thread-safe.
class SharedFolds {
 public:
  // As strop::Fold.
  absl::StatusOr<std::vector<Constant>> Fold(const Node& node);
  void Clear() { entries_.clear(); }

 private:
  struct Entry {
    // Keeps the identities in the key from being reused.
    std::vector<Constant> inputs;
    std::vector<Constant> outputs;
  };
  HashMap<std::string, Entry> entries_;
};

// A copy of the graph for these inputs, with everything that they decide folded away: shape
// arithmetic, and branches whose condition is now known. Nodes that no output needs are left out.
absl::StatusOr<Graph> Specialize(const Graph& graph, absl::Span<const KnownInput> inputs,
                                 SharedFolds* folds = nullptr);

}  // namespace strop
