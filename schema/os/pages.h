#pragma once

#include <cstddef>

namespace strop {

inline constexpr size_t kHugePageBytes = 2 << 20;

// A hint, for whole huge pages that will all be used. One fault then stands for 512, and weights
// stream without missing the address cache.
void PreferHugePages(void* start, size_t size);

}  // namespace strop
