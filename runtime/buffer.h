#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "runtime/tensor_ref.h"

namespace strop {

inline bool Overlap(const void* a, size_t a_size, const void* b, size_t b_size) {
  const auto a_start = reinterpret_cast<uintptr_t>(a);
  const auto b_start = reinterpret_cast<uintptr_t>(b);
  return a_size > 0 && b_size > 0 && a_start < b_start + b_size && b_start < a_start + a_size;
}

// Aligned memory that grows and never shrinks, so that steady use allocates nothing.
class Buffer {
 public:
  std::byte* data() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }
  bool Overlaps(const void* start, size_t size) const {
    return Overlap(start, size, data(), capacity_);
  }

  // Grows to at least `size` bytes. Only the first `keep` bytes are preserved.
  std::byte* Reserve(size_t size, size_t keep = 0) { return Fit(size, keep, Growth::kExact); }
  // The same, with room to spare from the second time on, so that sizes which keep rising seldom
  // allocate. The spare pages are not touched.
  std::byte* Grow(size_t size, size_t keep = 0) { return Fit(size, keep, Growth::kDoubling); }
  // The same for a tensor that is appended to again and again.
  std::byte* Extend(size_t size, size_t keep) { return Fit(size, keep, Growth::kAppending); }

  // Copies the tensor's data into this buffer, unless it is there, and returns the address.
  const void* Keep(const TensorRef& tensor) {
    if (tensor.data != data() || tensor.data == nullptr) {
      std::byte* copy = Grow(tensor.byte_size());
      if (tensor.byte_size() > 0) std::memcpy(copy, tensor.data, tensor.byte_size());
    }
    return data();
  }

 private:
  enum class Growth : uint8_t { kExact, kDoubling, kAppending };

  std::byte* Fit(size_t size, size_t keep, Growth growth) {
    return memory_ != nullptr && size <= capacity_ ? data() : Reallocate(size, keep, growth);
  }
  std::byte* Reallocate(size_t size, size_t keep, Growth growth);

  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace strop
