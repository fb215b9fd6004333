// Tensors that do not own their memory, and reusable buffers to hold them.
#pragma once

#include <cstring>
#include <memory>

#include "schema/support/memory_budget.h"
#include "schema/tensor/tensor.h"

namespace strop {

// A dense tensor that someone else owns.
struct TensorRef {
  DataType type = DataType::kF32;
  Dims dims;
  const void* data = nullptr;

  static TensorRef To(const Tensor& tensor) {
    return {tensor.type(), tensor.dims(), tensor.data()};
  }
  size_t byte_size() const { return ElementCount(dims) * SizeOf(type); }
  absl::string_view bytes() const { return {static_cast<const char*>(data), byte_size()}; }
};

using TensorRefs = absl::Span<const TensorRef* const>;

// Aligned memory that grows and never shrinks, so that steady use allocates nothing.
class Buffer {
 public:
  std::byte* data() const { return memory_.get(); }

  // Grows to at least `size` bytes. Only the first `keep` bytes are preserved.
  std::byte* Reserve(size_t size, size_t keep = 0) {
    if (memory_ != nullptr && size <= capacity_) return data();
    if (keep == 0) *this = {};  // Free first, to lower peak memory.
    std::shared_ptr<std::byte> larger = AllocateAligned(size);
    if (keep > 0) std::memcpy(larger.get(), data(), keep);
    memory_ = std::move(larger);
    capacity_ = size;
    return data();
  }

  // The same, with room to spare from the second time on, so that sizes which keep rising seldom
  // allocate. The spare pages are not touched.
  std::byte* Grow(size_t size, size_t keep = 0) {
    return memory_ != nullptr && size <= capacity_ ? data() : Reserve(WithRoomToSpare(size), keep);
  }

  // Copies the tensor's data into this buffer, unless it is there, and returns the address.
  const void* Keep(const TensorRef& tensor) {
    if (tensor.data != data() || tensor.data == nullptr) {
      std::byte* copy = Grow(tensor.byte_size());
      if (tensor.byte_size() > 0) std::memcpy(copy, tensor.data, tensor.byte_size());
    }
    return data();
  }

  size_t capacity() const { return capacity_; }

 private:
  size_t WithRoomToSpare(size_t size) const {
    const MemoryBudget& budget = *BudgetScope::Current();
    const uint64_t doubled = uint64_t{2} * capacity_;
    // Room that is never used must not bring the model near its memory limit.
    const bool is_spare = size < doubled && doubled <= kMaxTensorBytes &&
                          budget.Allows(2 * (budget.held() + doubled));
    return is_spare ? doubled : size;
  }

  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace strop
