#include "schema/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

#include "schema/os/linux/settings.h"
#include "schema/os/linux/system_file.h"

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

bool AreHugePagesQuick(absl::string_view mode, absl::string_view reporting_order) {
  // Without a host to report to, the order is -1 or larger than that of any block.
  constexpr int kHugePageOrder = 9;
  int order = -1;
  const bool reports =
      absl::SimpleAtoi(reporting_order, &order) && order >= 0 && order <= kHugePageOrder;
  return !mode.empty() && !absl::StrContains(mode, "[never]") && !reports;
}

bool AreHugePagesQuick() {
  static const bool kAreQuick =
      AreHugePagesQuick(SystemFile("/sys/kernel/mm/transparent_hugepage/enabled"),
                        SystemFile("/sys/module/page_reporting/parameters/page_reporting_order"));
  return kAreQuick;
}

void PreferHugePages(void* start, size_t size) {
  if (size > 0 && AreHugePagesQuick()) madvise(start, size, MADV_HUGEPAGE);
}

void AvoidHugePages(void* start, size_t size) { madvise(start, size, MADV_NOHUGEPAGE); }

size_t PageBytes() {
  static const size_t kBytes = sysconf(_SC_PAGESIZE);
  return kBytes;
}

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

PageMove MovePages([[maybe_unused]] std::byte* source, [[maybe_unused]] std::byte* target,
                   [[maybe_unused]] size_t size) {
#ifdef MREMAP_DONTUNMAP
  if (mremap(source, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, target) ==
      target) {
    return PageMove::kDone;
  }
  // Kernels before Linux 5.7 refuse the flag. Other failures may come after the target is unmapped.
  if (errno != EINVAL) return PageMove::kTargetLost;
#endif
  return PageMove::kUnsupported;
}

}  // namespace strop
