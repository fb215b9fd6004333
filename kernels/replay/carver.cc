#include "kernels/replay/carver.h"

#include <cstdlib>
#include <new>

#include "absl/base/config.h"

#include "schema/support/bytes.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace strop::replay {

std::byte* Carver::TakeBytes(uint64_t size, size_t alignment) {
  const uint64_t start = AlignUp(used_, alignment);
  used_ = start + size;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // So that the sanitizer sees where each part ends.
  const uint64_t gap = AlignUp(used_) + kAlignment - used_;
  if (block_ != nullptr) ASAN_POISON_MEMORY_REGION(block_ + used_, gap);
  used_ += gap;
#endif
  return block_ != nullptr ? block_ + start : nullptr;
}

// Unlike aligned allocation, calloc leaves fresh pages untouched. The byte before the block says
// how far back the allocation starts.
std::byte* AllocateBlock(uint64_t size) {
  void* memory = size < uint64_t{PTRDIFF_MAX} ? std::calloc(size + kAlignment, 1) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  const size_t skipped = kAlignment - reinterpret_cast<uintptr_t>(memory) % kAlignment;
  std::byte* block = static_cast<std::byte*>(memory) + skipped;
  block[-1] = static_cast<std::byte>(skipped);
  return block;
}

void FreeBlock(void* block) {
  auto* start = static_cast<std::byte*>(block);
  std::free(start - static_cast<size_t>(start[-1]));
}

}  // namespace strop::replay
