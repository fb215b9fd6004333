#pragma once

#include <cstddef>
#include <cstdint>

namespace strop {

inline constexpr size_t kHugePageBytes = 2 << 20;

// False if the system has no transparent huge pages, or is a virtual machine that hands free ones
// back to its host. The first touch of one then waits for the host to map it again piece by piece,
// which takes eight times as long as the faults for as many small pages.
bool AreHugePagesQuick();

// A hint, for whole huge pages that will all be used. One page fault then replaces 512, and weights
// stream without TLB misses. It is not given unless huge pages are quick.
void PreferHugePages(void* start, size_t size);
void AvoidHugePages(void* start, size_t size);

size_t PageBytes();
// Whole pages, straight from the system. Throws bad_alloc.
std::byte* AllocatePages(size_t size);
void FreePages(std::byte* start, size_t size);
// Gives some of those pages back, and loses their contents.
void DiscardPages(std::byte* start, size_t size);

enum class PageMove : uint8_t { kDone, kUnsupported, kTargetLost };
// Puts the memory behind some such pages behind others, with no fault and no copy. The source stays
// mapped, as if discarded. After kTargetLost the target may no longer be mapped.
PageMove MovePages(std::byte* source, std::byte* target, size_t size);

// Hints that every page will soon be used. One call is far cheaper than a fault for each.
void PrepareToWrite(void* start, size_t size);
void PrepareToRead(const void* start, size_t size);

}  // namespace strop
