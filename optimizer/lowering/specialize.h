// Shape specialization: shape inference and constant folding for one set of input shapes.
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

// Caches the constant folding that does not depend on input shapes, such as dequantized weights.
// Plans then share those constants, and so their packed weights too. Not thread-safe.
class SharedFolds {
 public:
  // strop::Fold, through the cache.
  absl::StatusOr<std::vector<Constant>> Fold(const Node& node);
  void Clear() { entries_.clear(); }

 private:
  struct Entry {
    // The key holds these constants' addresses, so they are kept alive lest an address be reused.
    std::vector<Constant> inputs;
    std::vector<Constant> outputs;
  };
  HashMap<std::string, Entry> entries_;
};

// A copy of the graph with these input shapes, and with all that they determine folded: shape
// arithmetic, and each If whose condition is now known. Dead nodes are removed.
absl::StatusOr<Graph> Specialize(const Graph& graph, absl::Span<const KnownInput> inputs,
                                 SharedFolds* folds = nullptr);

}  // namespace strop
