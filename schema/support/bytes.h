#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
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

class PagedBlock;

// Read-only bytes that keep whatever holds them (a heap block, a file mapping) alive.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}

  static Bytes CopyOf(const void* data, size_t size);
  // The caller keeps `data` alive and unchanged for as long as anything refers to it.
  static Bytes Borrow(const void* data, size_t size);
  // Bytes that `fill` writes, on no budget.
  static Bytes OnHeap(size_t size, absl::FunctionRef<void(std::byte*)> fill);
  // The same, but a slice of them keeps only its own pages alive, so a model's file goes back to
  // the system piece by piece, as its weights are packed.
  static Bytes Paged(size_t size, absl::FunctionRef<void(std::byte*)> fill);
  static Bytes PagedCopyOf(const void* data, size_t size);

  const std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  absl::string_view view() const { return {reinterpret_cast<const char*>(data()), size_}; }
  const std::shared_ptr<const std::byte>& shared() const { return data_; }

  bool Contains(uint64_t offset, uint64_t size) const {
    return offset <= size_ && size <= size_ - offset;
  }
  // Requires Contains(offset, size).
  Bytes Slice(size_t offset, size_t size) const { return SliceAt(data() + offset, size); }
  // The same for a range that a parser found inside these bytes.
  Bytes SliceAt(const void* start, size_t size) const;

 private:
  friend class PagedBlock;

  std::shared_ptr<const std::byte> data_;
  size_t size_ = 0;
  // Null unless the bytes are Paged. `data_` keeps it alive.
  PagedBlock* block_ = nullptr;
};

}  // namespace strop
