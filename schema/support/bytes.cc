#include "schema/support/bytes.h"

#include <cstring>
#include <new>

namespace strop {

std::shared_ptr<std::byte> AllocateAligned(size_t size) {
  static constexpr std::align_val_t kAlign{kAlignment};
  return {static_cast<std::byte*>(::operator new(size, kAlign)),
          [](std::byte* block) { ::operator delete(block, kAlign); }};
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
