// The little of NumPy's C API that Strop needs, declared here so that a build needs no NumPy. It is
// the same in NumPy 1 and 2. The buffer protocol would cost more, and cannot describe bfloat16.
#pragma once

#include "apps/python/native/object.h"

namespace strop::python::numpy {

// The start of a PyArrayObject.
struct Array {
  PyObject head;
  char* data;
  int rank;
  Py_ssize_t* sizes;
  Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};

inline constexpr int kCContiguous = 0x1;
inline constexpr int kAligned = 0x100;
inline constexpr int kWriteable = 0x400;

struct Api {
  PyTypeObject* array_type;
  PyTypeObject* dtype_type;
  // PyArray_NewFromDescr, which takes over a reference to `dtype`.
  PyObject* (*new_array)(PyTypeObject* type, PyObject* dtype, int rank, const Py_ssize_t* sizes,
                         const Py_ssize_t* strides, void* data, int flags, PyObject* prototype);
  // PyArray_SetBaseObject, which takes over a reference to `base`.
  int (*set_base)(PyObject* array, PyObject* base);
};

inline Api api;

// Imports NumPy and fills in `api`. Call once, while the module is imported.
void LoadApi();

}  // namespace strop::python::numpy
