#include "schema/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

namespace strop {
namespace {

// Kernels before Linux 5.14 refuse the advice, and the pages then come one by one.
[[maybe_unused]] void AdviseOnPages(const void* start, size_t size, int advice) {
  constexpr size_t kWorthACall = 32 << 10;
  if (size < kWorthACall) return;
  const size_t skew = reinterpret_cast<uintptr_t>(start) % PageBytes();
  madvise(const_cast<char*>(static_cast<const char*>(start)) - skew, size + skew, advice);
}

}  // namespace

#ifdef MADV_POPULATE_WRITE
void PrepareToWrite(void* start, size_t size) { AdviseOnPages(start, size, MADV_POPULATE_WRITE); }
void PrepareToRead(const void* start, size_t size) {
  AdviseOnPages(start, size, MADV_POPULATE_READ);
}
#else
void PrepareToWrite(void* /*start*/, size_t /*size*/) {}
void PrepareToRead(const void* /*start*/, size_t /*size*/) {}
#endif

void PreferHugePages(void* start, size_t size) { madvise(start, size, MADV_HUGEPAGE); }

void AvoidHugePages(void* start, size_t size) { madvise(start, size, MADV_NOHUGEPAGE); }

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

std::byte* AllocatePages(size_t size) {
  // Extra room, so that the start can be aligned to a huge page.
  const size_t slack = size >= kHugePageBytes ? kHugePageBytes : 0;
  void* mapped =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  auto* start = static_cast<std::byte*>(mapped);
  if (slack == 0) return start;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes;
  if (before > 0) munmap(start, before);
  munmap(start + before + size, slack - before);
  return start + before;
}

void FreePages(std::byte* start, size_t size) { munmap(start, size); }

void DiscardPages(std::byte* start, size_t size) { madvise(start, size, MADV_DONTNEED); }

}  // namespace strop
