// Arena allocation: gives blocks of memory offsets in one buffer, by their lifetimes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace strop {

// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  uint64_t size = 0;
  int first = 0;
  int last = 0;
};

struct ArenaOffsets {
  // Multiples of kAlignment. Blocks that are alive together do not overlap.
  std::vector<uint64_t> offsets;
  uint64_t total = 0;
};

// The aligned sizes of the live blocks.
std::vector<uint64_t> BytesAliveByStep(absl::Span<const Lifetime> blocks);
// The peak of those. No arena can be smaller.
uint64_t MostBytesAlive(absl::Span<const Lifetime> blocks);

ArenaOffsets AssignArenaOffsets(absl::Span<const Lifetime> blocks);

// Which block lies on which in an arena. Keeping to that, blocks of any other sizes are placed in
// one pass, with no search.
class Stacking {
 public:
  Stacking() = default;
  Stacking(absl::Span<const Lifetime> blocks, const ArenaOffsets& arena);

  // Puts each block as low as those beneath it allow. `arena` must have an offset for each.
  void Place(absl::Span<const uint64_t> sizes, ArenaOffsets& arena) const;

 private:
  struct Contact {
    uint32_t upper;
    uint32_t lower;
  };

  // Those in which a block is the upper come before those in which it is the lower.
  std::vector<Contact> contacts_;
};

}  // namespace strop
