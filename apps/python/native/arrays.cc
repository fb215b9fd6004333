#include "apps/python/native/arrays.h"

#include <algorithm>
#include <utility>

#include "apps/python/native/numpy_abi.h"
#include "apps/python/native/values.h"
#include "strop/strop.hpp"

namespace strop::python {
namespace {

// A cache line, as in the arena, so that kernels write outputs as fast as any other tensor.
constexpr size_t kOutputAlignment = 64;

void FreeOutput(PyObject* capsule) {
  delete[] static_cast<std::byte*>(PyCapsule_GetPointer(capsule, nullptr));
}

}  // namespace

Dtype::Dtype(PyObject* dtype) : object_(Object::Borrow(dtype)) {
  if (!PyObject_TypeCheck(dtype, numpy::api.dtype_type)) Raise(PyExc_TypeError, "expected a dtype");
  // Python caches the look-up only for one and the same string.
  static PyObject* const name = Checked(PyUnicode_InternFromString("itemsize"));
  item_size_ = FromPython<size_t>(Object::Steal(PyObject_GetAttr(dtype, name)).get());
}

bool HeldArray::Hold(PyObject* value, const Dtype& dtype) {
  if (Py_TYPE(value) != numpy::api.array_type) return false;
  const auto& array = *reinterpret_cast<const numpy::Array*>(value);
  if (array.dtype != dtype.object().get() || (array.flags & numpy::kCContiguous) == 0) return false;
  array_ = Object::Borrow(value);
  data_ = array.data;
  shape_.assign(array.sizes, array.sizes + array.rank);
  byte_size_ = dtype.item_size();
  for (int axis = 0; axis < array.rank; ++axis) byte_size_ *= array.sizes[axis];
  return byte_size_ == 0 || reinterpret_cast<uintptr_t>(data_) % dtype.item_size() == 0;
}

HeldArray HoldConformed(PyObject* array, const Dtype& dtype) {
  HeldArray held;
  if (held.Hold(array, dtype)) return held;
  throw Error(STROP_ERROR_INTERNAL, "an array cannot be used in place after conversion");
}

// The allocator's own aligned blocks take several times as long to get.
FreshArray::FreshArray(std::span<const int64_t> shape, size_t byte_size)
    : shape_(shape.begin(), shape.end()),
      memory_(std::make_unique_for_overwrite<std::byte[]>(byte_size + kOutputAlignment)),
      data_(memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kOutputAlignment) {}

Object FreshArray::ToNumpy(const Dtype& dtype) && {
  Object owner = Object::Steal(PyCapsule_New(memory_.get(), nullptr, FreeOutput));
  [[maybe_unused]] const std::byte* owned_by_capsule = memory_.release();
  return ArrayOver(data_, shape_, std::move(owner), dtype);
}

Object FreshArray::ViewOf(const HeldArray& memory, const Dtype& dtype) {
  if (std::ranges::equal(shape_, memory.shape())) return memory.array();
  return ArrayOver(const_cast<void*>(memory.data()), shape_, memory.array(), dtype);
}

Object ArrayOver(void* data, std::span<const int64_t> shape, Object owner, const Dtype& dtype) {
  // On a 32-bit system, an empty tensor may have such an axis.
  if (!std::ranges::all_of(shape, [](int64_t size) { return std::in_range<Py_ssize_t>(size); })) {
    Raise(PyExc_OverflowError, "an axis is too long for NumPy");
  }
  const Few<Py_ssize_t> sizes(shape.begin(), shape.end());
  Object array = Object::Steal(
      numpy::api.new_array(numpy::api.array_type, Object(dtype.object()).release(),
                           static_cast<int>(sizes.size()), sizes.data(), nullptr, data,
                           numpy::kCContiguous | numpy::kAligned | numpy::kWriteable, nullptr));
  Checked(numpy::api.set_base(array.get(), owner.release()));
  return array;
}

}  // namespace strop::python
