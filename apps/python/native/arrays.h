// NumPy arrays in and out, without copies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"

#include "apps/python/native/object.h"

namespace strop::python {

// Enough for the inputs, outputs or axes of most calls, which then need no allocation.
template <typename T>
using Few = absl::InlinedVector<T, 6>;

class Dtype {
 public:
  explicit Dtype(PyObject* dtype);

  const Object& object() const { return object_; }
  size_t item_size() const { return item_size_; }

 private:
  Object object_;
  // A copy, since NumPy 1 and 2 store it in different places.
  size_t item_size_;
};

// An array over memory that `owner` keeps alive.
Object ArrayOver(void* data, std::span<const int64_t> shape, Object owner, const Dtype& dtype);

// Keeps an array alive, and with that its memory in place. Make and destroy it with the GIL.
class HeldArray {
 public:
  // False unless `value` is an array of that very dtype which a session can read in place.
  bool Hold(PyObject* value, const Dtype& dtype);

  // Null until one is held.
  const Object& array() const { return array_; }
  const void* data() const { return data_; }
  size_t byte_size() const { return byte_size_; }
  const Few<int64_t>& shape() const { return shape_; }

 private:
  Object array_;
  const void* data_ = nullptr;
  size_t byte_size_ = 0;
  // A copy, since another thread may reshape the array.
  Few<int64_t> shape_;
};

// For an array that the Python side has made fit to be read in place.
HeldArray HoldConformed(PyObject* array, const Dtype& dtype);

// The memory of an output. It needs no GIL until it becomes an array.
class FreshArray {
 public:
  FreshArray(std::span<const int64_t> shape, size_t byte_size);

  std::byte* data() const { return data_; }
  Object ToNumpy(const Dtype& dtype) &&;
  // An array of this shape in the first bytes of another: that very one, if it has the shape.
  Object ViewOf(const HeldArray& memory, const Dtype& dtype);

 private:
  Few<int64_t> shape_;
  std::unique_ptr<std::byte[]> memory_;
  std::byte* data_;
};

}  // namespace strop::python
