#pragma once

#include <cstddef>

namespace strop {

inline constexpr size_t kHugePageBytes = 2 << 20;

// A hint, for whole huge pages that will all be used. One fault then stands for 512, and weights
// stream without missing the address cache.
void PreferHugePages(void* start, size_t size);

// Hints that every page will soon be used. One call is far cheaper than a fault for each.
void PrepareToWrite(void* start, size_t size);
void PrepareToRead(const void* start, size_t size);

}  // namespace strop
