#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace strop {

// Counts one session's bindings of one plan. Work is done again only if what it read has changed
// since, which also holds after a binding that gave up halfway.
using Epoch = uint64_t;

// For each piece of a binding's work, the values that it reads and when it was last done. The
// arrays are flat because a large model's weights push all else out of the caches between two
// bindings, and most pieces then only have to be passed over.
class WatchLists {
 public:
  // Each piece's values come before its End(). A negative one is ignored.
  void Watch(int value) {
    if (value >= 0) values_.push_back(value);
  }
  void End() { pieces_.push_back({.end = static_cast<uint32_t>(values_.size())}); }

  // 0 if never.
  Epoch done(size_t piece) const { return pieces_[piece].done; }
  void SetDone(size_t piece, Epoch epoch) { pieces_[piece].done = epoch; }
  // `changes` has the latest epoch in which each value changed.
  bool IsStale(size_t piece, absl::Span<const Epoch> changes) const {
    for (uint32_t i = piece > 0 ? pieces_[piece - 1].end : 0; i < pieces_[piece].end; ++i) {
      if (changes[values_[i]] > pieces_[piece].done) return true;
    }
    return false;
  }

 private:
  struct Piece {
    Epoch done = 0;
    uint32_t end = 0;
  };

  std::vector<int> values_;
  std::vector<Piece> pieces_;
};

}  // namespace strop
