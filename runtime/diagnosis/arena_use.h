#pragma once

#include <vector>

#include "runtime/diagnosis/recorder.h"

namespace strop {

// A node's output or scratch memory, alive from that node to `last_node`.
struct ArenaBlock {
  int node = 0;
  int last_node = 0;
  size_t offset = 0;
  size_t size = 0;
  bool is_scratch = false;
};

// Each plan has an arena of its own; here they lie end to end.
struct ArenaUse {
  size_t bytes = 0;
  std::vector<ArenaBlock> blocks;
  // By node: how much is alive while it runs.
  std::vector<size_t> live_bytes;

  explicit ArenaUse(const PlanList& plans);

  // Where most is alive. There must be a node.
  int PeakNode() const;
  // The largest first.
  std::vector<ArenaBlock> AliveAt(int node) const;
};

}  // namespace strop
