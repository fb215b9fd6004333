#pragma once

#include <cstddef>
#include <cstdint>

namespace strop::replay {

// Hands out the parts of one block of memory. Without a block it only measures, and gives null.
class Carver {
 public:
  // `block` starts at a multiple of kAlignment.
  explicit Carver(std::byte* block = nullptr) : block_(block) {}

  std::byte* TakeBytes(uint64_t size, size_t alignment);
  // They are not constructed.
  template <typename T>
  T* Take(uint64_t count = 1) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    return reinterpret_cast<T*>(TakeBytes(count * sizeof(T), alignof(T)));
  }
  uint64_t used() const { return used_; }

 private:
  std::byte* block_;
  uint64_t used_ = 0;
};

// Zeros at kAlignment, from one call of the C library. Throws bad_alloc.
std::byte* AllocateBlock(uint64_t size);
void FreeBlock(void* block);

}  // namespace strop::replay
