#pragma once

#include <cstddef>

namespace strop {

inline constexpr size_t kHugePageBytes = 2 << 20;

// A hint, for whole huge pages that will all be used. One page fault then replaces 512, and weights
// stream without TLB misses.
void PreferHugePages(void* start, size_t size);
void AvoidHugePages(void* start, size_t size);

size_t PageBytes();
// Whole pages, straight from the system. Throws bad_alloc.
std::byte* AllocatePages(size_t size);
void FreePages(std::byte* start, size_t size);
// Gives some of those pages back, and loses their contents.
void DiscardPages(std::byte* start, size_t size);

// Hints that every page will soon be used. One call is far cheaper than a fault for each.
void PrepareToWrite(void* start, size_t size);
void PrepareToRead(const void* start, size_t size);

}  // namespace strop
