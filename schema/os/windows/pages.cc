#include "schema/os/pages.h"

#include <new>

#include "schema/os/windows/win32.h"

namespace strop {

// Windows' large pages need a privilege, and cannot be given back in part.
bool AreHugePagesQuick() { return false; }
void PreferHugePages(void* /*start*/, size_t /*size*/) {}
void AvoidHugePages(void* /*start*/, size_t /*size*/) {}

size_t PageBytes() {
  static const size_t kBytes = [] {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
  }();
  return kBytes;
}

// A committed page counts against the system's limit, but takes memory only once it is touched.
std::byte* AllocatePages(size_t size) {
  void* start = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}

// Addresses can be released only all together, so those of a tail wait for the rest.
void FreePages(std::byte* start, size_t size) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(start, &region, sizeof region);
  if (region.AllocationBase == start) {
    VirtualFree(start, 0, MEM_RELEASE);
  } else {
    VirtualFree(start, size, MEM_DECOMMIT);
  }
}

// They stay committed, as committing them again could fail. Unlocking pages that are not locked
// takes them out of the working set.
void DiscardPages(std::byte* start, size_t size) {
  VirtualAlloc(start, size, MEM_RESET, PAGE_READWRITE);
  VirtualUnlock(start, size);
}

PageMove MovePages(std::byte* /*source*/, std::byte* /*target*/, size_t /*size*/) {
  return PageMove::kUnsupported;
}

void PrepareToWrite(void* /*start*/, size_t /*size*/) {}
void PrepareToRead(const void* /*start*/, size_t /*size*/) {}

}  // namespace strop
