// The operators that this build has.
#pragma once

#include <string>
#include <vector>

#include "schema/graph/graph.h"

namespace strop {

using OpList = std::vector<OpDef>;

// Sorted by name.
const OpList& AllOps();
// Null if there is none, as when a kernel list leaves it out.
const OpDef* FindOp(absl::string_view name);
inline const OpDef* FindOp(OpId op) { return FindOp(op.name()); }

// A NodeSpec as a file gives it, with the operator and its attributes by name.
struct NamedNodeSpec {
  absl::string_view op;
  std::vector<Value*> inputs;
  Attributes attrs;
  int output_count = 1;
  std::string name;
  std::vector<std::string> sources;
};

// As Graph::AddNode.
absl::StatusOr<Node*> AddNamedNode(Graph& graph, NamedNodeSpec spec, Node* before = nullptr);
// The error for a node whose operator FindOp does not find.
absl::Status NoSuchOperator(absl::string_view node, absl::string_view op);

}  // namespace strop
