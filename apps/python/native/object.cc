#include "apps/python/native/object.h"

#include <iterator>

namespace strop::python {

void Raise(PyObject* kind, std::string_view message) {
  PyErr_SetObject(kind, ToText(message).get());
  throw PythonError();
}

Object ToText(std::string_view bytes) {
  return Object::Steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace strop::python
