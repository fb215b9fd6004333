// NumPy arrays in and out, without copies and without NumPy's headers.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "apps/python/native/process.h"

namespace strop::python {

using Sizes = std::vector<int64_t>;

// Keeps an array's memory in place. Make and destroy it with the GIL.
class HeldArray {
 public:
  HeldArray() = default;
  ~HeldArray() { PyBuffer_Release(&view_); }
  HeldArray(const HeldArray&) = delete;
  HeldArray& operator=(const HeldArray&) = delete;

  // False unless `value` is an array of that very dtype which a session can read in place.
  bool Hold(nb::handle value, nb::handle dtype);

  const void* data() const { return view_.buf; }
  size_t byte_size() const { return view_.len; }
  Sizes shape() const { return {view_.shape, view_.shape + view_.ndim}; }

 private:
  Py_buffer view_ = {};
};

// The memory of an output. It needs no GIL until it becomes an array.
class FreshArray {
 public:
  FreshArray(Sizes shape, size_t byte_size);

  // Call once, while the module is imported.
  static void Register(nb::module_& module);

  std::byte* data() const { return data_.get(); }
  size_t byte_size() const { return byte_size_; }
  nb::object ToNumpy(nb::handle dtype) &&;

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };

  Sizes shape_;
  size_t byte_size_;
  std::unique_ptr<std::byte, Free> data_;
};

nb::tuple ToTuple(const Sizes& sizes);

}  // namespace strop::python
