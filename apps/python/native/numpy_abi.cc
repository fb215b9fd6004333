#include "apps/python/native/numpy_abi.h"

namespace strop::python::numpy {
namespace {

// Places in NumPy's table of functions and types.
constexpr int kAbiVersionSlot = 0;
constexpr int kArrayTypeSlot = 2;
constexpr int kDtypeTypeSlot = 3;
constexpr int kNewArraySlot = 94;
constexpr int kSetBaseSlot = 282;

// NumPy raises it when the table or the layout of an array changes.
constexpr unsigned kNewestAbiVersion = 0x02000000;

Object ImportCore() {
  PyObject* core = PyImport_ImportModule("numpy._core._multiarray_umath");
  if (core != nullptr || PyErr_ExceptionMatches(PyExc_ModuleNotFoundError) == 0) {
    return Object::Steal(core);
  }
  PyErr_Clear();
  // Its name in NumPy 1.
  return Import("numpy.core._multiarray_umath");
}

}  // namespace

void LoadApi() {
  const Object capsule = ImportCore().Attribute("_ARRAY_API");
  void** table = static_cast<void**>(Checked(PyCapsule_GetPointer(capsule.get(), nullptr)));
  if (reinterpret_cast<unsigned (*)()>(table[kAbiVersionSlot])() > kNewestAbiVersion) {
    Raise(PyExc_ImportError, "this release of Strop needs NumPy 1 or 2, and this NumPy is newer");
  }
  api = {.array_type = static_cast<PyTypeObject*>(table[kArrayTypeSlot]),
         .dtype_type = static_cast<PyTypeObject*>(table[kDtypeTypeSlot]),
         .new_array = reinterpret_cast<decltype(Api::new_array)>(table[kNewArraySlot]),
         .set_base = reinterpret_cast<decltype(Api::set_base)>(table[kSetBaseSlot])};
}

}  // namespace strop::python::numpy
