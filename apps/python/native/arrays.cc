#include "apps/python/native/arrays.h"

#include <algorithm>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace strop::python {
namespace {

// A cache line, as in the arena, so that kernels write outputs as fast as any other tensor.
constexpr size_t kOutputAlignment = 64;

nb::object Checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void FreeOutput(PyObject* capsule) {
  delete[] static_cast<std::byte*>(PyCapsule_GetPointer(capsule, nullptr));
}

}  // namespace

void ImportNumpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool HeldArray::Hold(nb::handle value, nb::handle dtype) {
  if (!PyArray_CheckExact(value.ptr())) return false;
  auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
  if (reinterpret_cast<PyObject*>(PyArray_DESCR(array)) != dtype.ptr() ||
      !PyArray_IS_C_CONTIGUOUS(array)) {
    return false;
  }
  array_ = nb::borrow(value);
  data_ = PyArray_DATA(array);
  byte_size_ = PyArray_NBYTES(array);
  shape_.assign(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  return byte_size_ == 0 || reinterpret_cast<uintptr_t>(data_) % PyArray_ITEMSIZE(array) == 0;
}

// The allocator's own aligned blocks take several times as long to get.
FreshArray::FreshArray(std::span<const int64_t> shape, size_t byte_size)
    : shape_(shape.begin(), shape.end()),
      memory_(std::make_unique_for_overwrite<std::byte[]>(byte_size + kOutputAlignment)),
      data_(memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kOutputAlignment) {}

nb::object FreshArray::ToNumpy(nb::handle dtype) && {
  nb::object owner = Checked(PyCapsule_New(memory_.get(), nullptr, FreeOutput));
  [[maybe_unused]] const std::byte* owned_by_capsule = memory_.release();
  return ArrayOver(data_, shape_, std::move(owner), dtype);
}

nb::object FreshArray::ViewOf(const HeldArray& memory, nb::handle dtype) {
  nb::object array = nb::borrow(memory.array());
  if (std::ranges::equal(shape_, memory.shape())) return array;
  return ArrayOver(const_cast<void*>(memory.data()), shape_, std::move(array), dtype);
}

nb::object ArrayOver(void* data, std::span<const int64_t> shape, nb::object owner,
                     nb::handle dtype) {
  Few<npy_intp> sizes(shape.begin(), shape.end());
  // Both calls take over a reference.
  nb::object array = Checked(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()),
      static_cast<int>(sizes.size()), sizes.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace strop::python
