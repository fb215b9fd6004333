// Graph rewriting. A rule looks at one node, the last of its pattern, and describes a rewrite in a
// patch. The pass manager checks the patch and applies it, so no rule has to repeat the checks.
#pragma once

#include <string>
#include <vector>

#include "schema/ops/builder.h"

namespace strop {

// New nodes, added as with any Builder, go just before the node that the rule looks at. A rule that
// neither replaces nor declines has not matched.
class Patch : public Builder {
 public:
  Patch(Graph& graph, Node& node) : Builder(graph, &node), node_(node) {}

  // Marks an earlier node as fused into the rewrite. If anything outside the pattern reads its
  // outputs, the patch is declined with that reason. The new nodes take the name of the first node
  // consumed, and the sources of all.
  void Consume(Node* node) { consumed_.push_back(node); }
  // The same for several nodes, listed as a match finds them: from last to first.
  void Consume(const std::vector<Node*>& nodes) {
    consumed_.insert(consumed_.end(), nodes.rbegin(), nodes.rend());
  }

  // The new values of the node's outputs.
  void Replace(std::vector<Value*> outputs) { replacements_ = std::move(outputs); }
  void Replace(Value* output) { replacements_ = {output}; }

  // The pattern is there, but rewriting it would be wrong.
  template <typename... Pieces>
  void Decline(const Pieces&... pieces) {
    declined_ = absl::StrCat(pieces...);
  }

  // A node like `original`, with its name and sources, but for these inputs and parameters.
  std::vector<Value*> Rebuild(const Node& original, std::vector<Value*> inputs, Params params);

  // For the pass manager. Applies the patch and removes the nodes that it leaves dead, the rule's
  // node among them; or else restores the graph. Returns whether it applied.
  bool Commit();
  // The rule has not matched, and has left nothing behind.
  bool is_untouched() const {
    return replacements_.empty() && added().empty() && consumed_.empty() && declined_.empty() &&
           status().ok();
  }
  const std::vector<Value*>& replacements() const { return replacements_; }
  // Why the patch was not applied; empty if the rule did not match.
  const std::string& declined() const { return declined_; }

 private:
  std::string FindObstacle() const;
  void NameNewNodes();

  Node& node_;
  std::vector<Node*> consumed_;
  std::vector<Value*> replacements_;
  std::string declined_;
};

using Rule = void (*)(Node& node, Patch& patch);

}  // namespace strop
