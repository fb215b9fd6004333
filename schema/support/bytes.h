#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/string_view.h"

namespace strop {

// A cache line, and the widest vector. Weights in files and buffers in the arena start on one.
inline constexpr size_t kAlignment = 64;

// Sizes that are yet to be allocated have 64 bits, so that they cannot wrap on a 32-bit CPU.
constexpr uint64_t AlignUp(uint64_t size, uint64_t alignment = kAlignment) {
  return (size + alignment - 1) / alignment * alignment;
}

// Uninitialised memory at kAlignment, on the current budget. Throws PastMemoryLimit or bad_alloc.
std::shared_ptr<std::byte> AllocateAligned(uint64_t size);

// Read-only bytes that keep whatever holds them (a heap block, a file mapping) alive.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}

  static Bytes CopyOf(const void* data, size_t size);
  // The caller keeps `data` alive and unchanged for as long as anything refers to it.
  static Bytes Borrow(const void* data, size_t size);

  const std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  absl::string_view view() const { return {reinterpret_cast<const char*>(data()), size_}; }
  const std::shared_ptr<const std::byte>& shared() const { return data_; }

  bool Contains(uint64_t offset, uint64_t size) const {
    return offset <= size_ && size <= size_ - offset;
  }
  // Requires Contains(offset, size).
  Bytes Slice(size_t offset, size_t size) const { return {{data_, data() + offset}, size}; }
  // The same for a range that a parser found inside these bytes.
  Bytes SliceAt(const void* start, size_t size) const {
    return {{data_, static_cast<const std::byte*>(start)}, size};
  }

 private:
  std::shared_ptr<const std::byte> data_;
  size_t size_ = 0;
};

}  // namespace strop
