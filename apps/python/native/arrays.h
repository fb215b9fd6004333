// NumPy arrays in and out, without copies.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"

#include "apps/python/native/process.h"

namespace strop::python {

// Enough for the inputs, outputs or axes of most calls, which then need no allocation.
template <typename T>
using Few = absl::InlinedVector<T, 6>;

// Call once, while the module is imported.
void ImportNumpy();

// An array over memory that `owner` keeps alive.
nb::object ArrayOver(void* data, std::span<const int64_t> shape, nb::object owner,
                     nb::handle dtype);

// Keeps an array alive, and with that its memory in place. Make and destroy it with the GIL.
class HeldArray {
 public:
  // False unless `value` is an array of that very dtype which a session can read in place.
  bool Hold(nb::handle value, nb::handle dtype);

  // Null until one is held.
  nb::handle array() const { return array_; }
  const void* data() const { return data_; }
  size_t byte_size() const { return byte_size_; }
  const Few<int64_t>& shape() const { return shape_; }

 private:
  nb::object array_;
  const void* data_ = nullptr;
  size_t byte_size_ = 0;
  // A copy, since another thread may reshape the array.
  Few<int64_t> shape_;
};

// The memory of an output. It needs no GIL until it becomes an array.
class FreshArray {
 public:
  FreshArray(std::span<const int64_t> shape, size_t byte_size);

  std::byte* data() const { return data_; }
  nb::object ToNumpy(nb::handle dtype) &&;
  // An array of this shape in the first bytes of another: that very one, if it has the shape.
  nb::object ViewOf(const HeldArray& memory, nb::handle dtype);

 private:
  Few<int64_t> shape_;
  std::unique_ptr<std::byte[]> memory_;
  std::byte* data_;
};

}  // namespace strop::python
