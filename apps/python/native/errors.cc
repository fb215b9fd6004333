#include "apps/python/native/errors.h"

#include <exception>
#include <new>

#include "strop/strop.hpp"

namespace strop::python {
namespace {

const char* ExceptionName(strop_status code) {
  switch (code) {
    case STROP_ERROR_INVALID:
      return "InvalidError";
    case STROP_ERROR_UNSUPPORTED:
      return "UnsupportedError";
    case STROP_ERROR_NOT_FOUND:
      return "NotFoundError";
    case STROP_ERROR_IO:
      return "FileError";
    case STROP_ERROR_OUT_OF_MEMORY:
      return "OutOfMemoryError";
    case STROP_ERROR_TIME_LIMIT:
      return "TimeLimitError";
    default:
      return "Error";
  }
}

void SetError(PyObject* kind, const char* message) { PyErr_SetObject(kind, ToText(message).get()); }

}  // namespace

Object ErrorClass(const char* name) { return Import("strop._errors").Attribute(name); }

void SetErrorFromException() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      SetError(ErrorClass(ExceptionName(error.code())).get(), error.what());
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (const std::exception& error) {
      SetError(PyExc_RuntimeError, error.what());
    }
  } catch (...) {
    // A PythonError, from the caller or from making the message, has set the indicator itself.
    if (PyErr_Occurred() == nullptr) PyErr_SetString(PyExc_SystemError, "an unknown exception");
  }
}

}  // namespace strop::python
