// WebAssembly's memory only grows, and has no mappings. So pages come from the heap, and hints
// about them mean nothing.
#include "schema/os/pages.h"

#include <new>
#include <set>

namespace strop {
namespace {

constexpr std::align_val_t kPageAlignment{4096};

// The starts of the allocations, which tell them from their tails.
std::set<std::byte*>& PageAllocations() {
  static auto& starts = *new std::set<std::byte*>;
  return starts;
}

}  // namespace

bool AreHugePagesQuick() { return false; }
void PreferHugePages(void* /*start*/, size_t /*size*/) {}
void AvoidHugePages(void* /*start*/, size_t /*size*/) {}
void PrepareToWrite(void* /*start*/, size_t /*size*/) {}
void PrepareToRead(const void* /*start*/, size_t /*size*/) {}
void DiscardPages(std::byte* /*start*/, size_t /*size*/) {}

size_t PageBytes() { return static_cast<size_t>(kPageAlignment); }

std::byte* AllocatePages(size_t size) {
  auto* start = static_cast<std::byte*>(::operator new(size, kPageAlignment));
  try {
    PageAllocations().insert(start);
  } catch (const std::bad_alloc&) {
    ::operator delete(start, kPageAlignment);
    throw;
  }
  return start;
}

// A tail that is freed by itself goes back with the rest.
void FreePages(std::byte* start, size_t /*size*/) {
  if (PageAllocations().erase(start) > 0) ::operator delete(start, kPageAlignment);
}

PageMove MovePages(std::byte* /*source*/, std::byte* /*target*/, size_t /*size*/) {
  return PageMove::kUnsupported;
}

}  // namespace strop
