// Remembers where a graph has changed and when, so that a pass can skip what it has seen.
#pragma once

#include <vector>

#include "schema/graph/graph.h"

namespace strop {

class GraphChanges {
 public:
  // Goes up with every change.
  int version() const { return version_; }

  // Before a rewrite replaces `node`, with the nodes that it has added. It may yet be declined.
  void PrepareRewrite(const Node& node, const std::vector<Node*>& added);
  // The rewrite that was prepared last has been made.
  void NoteRewrite();
  // For changes that were not noted one by one.
  void NoteAnyChange() { all_changed_at_ = ++version_; }

  // Whether the node, or a producer of one of its inputs, is newer than that version or has got
  // another input since.
  bool IsNearChange(const Node& node, int version) const {
    const int id = node.output()->id;
    return all_changed_at_ > version || (id < std::ssize(changed_at_) && changed_at_[id] > version);
  }

 private:
  int version_ = 0;
  int all_changed_at_ = 0;
  // Nodes are known by the id of their first output.
  std::vector<int> changed_at_;
  std::vector<int> prepared_;
};

}  // namespace strop
