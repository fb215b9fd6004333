#pragma once

#include <string>
#include <vector>

#include "optimizer/passes/optimizer.h"
#include "schema/support/hash_table.h"

namespace strop {

// Knows which value of the source model each value equals, after any rewrites. Names alone cannot
// tell: they repeat, and a rewrite gives its steps in between the name of their node.
class Lineage {
 public:
  struct Source {
    std::string name;
    TensorType type;
  };
  struct Origin {
    // The same numbers for every reading of one file.
    int source = 0;
    // The Transpose that gives the source value; empty if none is needed.
    Dims permutation;
  };

  // Renames the values that nodes make, in subgraphs too.
  absl::Status Mark(Graph& graph);
  // To be called for every rewrite.
  void Follow(const Rewrite& rewrite);

  // Null if no value of the source model is known to equal it.
  const Origin* Find(const std::string& value_name) const;
  const std::vector<Source>& sources() const { return sources_; }

 private:
  void Tag(Value& value, Origin origin);

  std::vector<Source> sources_;
  HashMap<std::string, Origin> origins_;
};

}  // namespace strop
