// References to Python objects, on the limited API. Everything here needs the GIL.
#pragma once

#include <Python.h>

#include <cstddef>
#include <string_view>
#include <utility>

namespace strop::python {

// Says that Python's error indicator is set. It holds nothing, so it may pass code without the GIL.
struct PythonError {};

[[noreturn]] void Raise(PyObject* kind, std::string_view message);

// The result of a function that fails with null, or with a negative number.
template <typename T>
T* Checked(T* result) {
  if (result == nullptr) throw PythonError();
  return result;
}
inline size_t Checked(Py_ssize_t result) {
  if (result < 0) throw PythonError();
  return result;
}

// Owns a reference, or is null. A plain PyObject* is always borrowed.
//
// It counts through functions. The macros of 3.11 would also count the immortal objects of later
// versions, such as None and NumPy's dtypes, and overflow those counts in a long-running process.
class Object {
 public:
  // Takes over the new reference that a function has returned, and throws if that has failed.
  static Object Steal(PyObject* result) { return Object(Checked(result)); }
  static Object Borrow(PyObject* object) {
    Py_IncRef(object);
    return Object(object);
  }

  Object() = default;
  Object(const Object& other) : object_(other.object_) { Py_IncRef(object_); }
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() {
    if (object_ != nullptr) Py_DecRef(object_);
  }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  // For a function that takes over a reference.
  PyObject* release() { return std::exchange(object_, nullptr); }

  Object Attribute(const char* name) const { return Steal(PyObject_GetAttrString(object_, name)); }

 private:
  explicit Object(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

inline Object Import(const char* module) { return Object::Steal(PyImport_ImportModule(module)); }

// Model files may hold any bytes where text belongs.
Object ToText(std::string_view bytes);

}  // namespace strop::python
