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

// The peak, over all steps, of the aligned sizes of the live blocks. No arena can be smaller.
uint64_t MostBytesAlive(absl::Span<const Lifetime> blocks);

ArenaOffsets AssignArenaOffsets(absl::Span<const Lifetime> blocks);

}  // namespace strop
