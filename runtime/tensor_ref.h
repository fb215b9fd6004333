// Tensors that do not own their memory, and reusable buffers to hold them.
#pragma once

#include <cstring>
#include <memory>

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

  // Copies the tensor into this buffer, and returns a reference to the copy.
  TensorRef Keep(const TensorRef& tensor) {
    if (tensor.data != data() || tensor.data == nullptr) {
      std::byte* copy = Reserve(tensor.byte_size());
      if (tensor.byte_size() > 0) std::memcpy(copy, tensor.data, tensor.byte_size());
    }
    return {tensor.type, tensor.dims, data()};
  }

  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace strop
