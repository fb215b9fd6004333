#include "apps/python/native/arrays.h"

#include <new>
#include <utility>

namespace strop::python {
namespace {

// A cache line, as in the arena, so that kernels write outputs as fast as any other tensor.
constexpr std::align_val_t kOutputAlignment{64};

// Both are kept for the life of the process.
nb::handle ndarray_class;
nb::handle dtype_attribute;

int LendMemory(PyObject* self, Py_buffer* view, int flags) {
  const FreshArray* array = nb::inst_ptr<FreshArray>(self);
  return PyBuffer_FillInfo(view, self, array->data(), array->byte_size(), /*readonly=*/0, flags);
}

}  // namespace

bool HeldArray::Hold(nb::handle value, nb::handle dtype) {
  PyBuffer_Release(&view_);
  if (!value.type().is(ndarray_class) || !nb::getattr(value, dtype_attribute).is(dtype)) {
    return false;
  }
  if (PyObject_GetBuffer(value.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) {
    PyErr_Clear();
    return false;
  }
  return view_.len == 0 || reinterpret_cast<uintptr_t>(view_.buf) % view_.itemsize == 0;
}

FreshArray::FreshArray(Sizes shape, size_t byte_size)
    : shape_(std::move(shape)),
      byte_size_(byte_size),
      data_(static_cast<std::byte*>(::operator new(byte_size, kOutputAlignment))) {}

void FreshArray::Free::operator()(std::byte* data) const {
  ::operator delete(data, kOutputAlignment);
}

void FreshArray::Register(nb::module_& module) {
  ndarray_class = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  dtype_attribute = PyUnicode_InternFromString("dtype");
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(LendMemory)}, {}};
  const nb::class_<FreshArray> registered(module, "OutputMemory", nb::type_slots(kSlots));
}

nb::object FreshArray::ToNumpy(nb::handle dtype) && {
  const nb::tuple shape = ToTuple(shape_);
  return ndarray_class(shape, dtype, nb::cast(std::move(*this)));
}

nb::tuple ToTuple(const Sizes& sizes) {
  nb::list items;
  for (const int64_t size : sizes) items.append(size);
  return nb::tuple(items);
}

}  // namespace strop::python
