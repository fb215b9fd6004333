#include "schema/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace strop {
namespace {

// Kernels before Linux 5.14 refuse the advice, and the pages then come one by one.
[[maybe_unused]] void AdviseOnPages(const void* start, size_t size, int advice) {
  constexpr size_t kWorthACall = 32 << 10;
  if (size < kWorthACall) return;
  const size_t skew = reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE);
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

}  // namespace strop
