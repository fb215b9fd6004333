#pragma once

#include <cstdint>

#include "schema/support/status.h"

namespace strop {

// In one graph. Several times what an unrolled language model has.
inline constexpr uint64_t kMostNodes = 250'000;

inline absl::Status CheckNodeCount(uint64_t count) {
  if (count <= kMostNodes) return absl::OkStatus();
  return Unsupported("a graph has more nodes than the limit of ", kMostNodes);
}

}  // namespace strop
