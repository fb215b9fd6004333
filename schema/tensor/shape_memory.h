// Where shapes get their memory. Binding runs the shape rules for every new size, and must not go
// to the heap for each of the short lists that they make.
#pragma once

#include <array>
#include <cstddef>

namespace strop {

// While it lives, this thread's new shapes lie in it, as far as there is room. None of them may
// outlive it, and no older shape may grow.
class ShapeScratch {
 public:
  ShapeScratch();
  ~ShapeScratch();
  ShapeScratch(const ShapeScratch&) = delete;
  ShapeScratch& operator=(const ShapeScratch&) = delete;

  static void* Allocate(size_t size);
  static void Free(void* memory);

 private:
  ShapeScratch* outer_;
  size_t used_ = 0;
  alignas(std::max_align_t) std::array<std::byte, 8192> memory_;
};

template <typename T>
struct ShapeAllocator {
  using value_type = T;

  ShapeAllocator() = default;
  template <typename U>
  explicit ShapeAllocator(const ShapeAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(ShapeScratch::Allocate(count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) { ShapeScratch::Free(memory); }
  friend bool operator==(const ShapeAllocator&, const ShapeAllocator&) = default;
};

}  // namespace strop
