#include "schema/support/bytes.h"

#include <cstring>
#include <new>

#include "schema/os/pages.h"

namespace strop {

std::shared_ptr<std::byte> AllocateAligned(uint64_t size) {
  if (size > uint64_t{PTRDIFF_MAX}) throw std::bad_alloc();
  const bool is_huge = size >= kHugePageBytes;
  const std::align_val_t alignment{is_huge ? kHugePageBytes : kAlignment};
  auto* memory = static_cast<std::byte*>(::operator new(size, alignment));
  if (is_huge) PreferHugePages(memory, size / kHugePageBytes * kHugePageBytes);
  return {memory, [alignment](std::byte* block) { ::operator delete(block, alignment); }};
}

Bytes Bytes::CopyOf(const void* data, size_t size) {
  std::shared_ptr<std::byte> copy = AllocateAligned(size);
  if (size > 0) std::memcpy(copy.get(), data, size);
  return {std::move(copy), size};
}

Bytes Bytes::Borrow(const void* data, size_t size) {
  return {{std::shared_ptr<void>(), static_cast<const std::byte*>(data)}, size};
}

}  // namespace strop
