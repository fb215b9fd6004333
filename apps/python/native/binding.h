// Makes C++ functions and classes callable from Python, with arguments by position. values.h
// converts those and the results. No exception gets past the entry points here.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "apps/python/native/errors.h"
#include "apps/python/native/object.h"
#include "apps/python/native/values.h"

namespace strop::python {

// The Python object that owns a T.
template <typename T>
struct Instance {
  // AddClass sets it, and it is never freed.
  static inline PyTypeObject* type = nullptr;

  PyObject head;
  // Null until __init__ has succeeded.
  T* value;
};

template <typename T>
T& Unwrap(PyObject* object) {
  if (!PyObject_TypeCheck(object, Instance<T>::type)) {
    Raise(PyExc_TypeError, "an argument is of the wrong class");
  }
  T* value = reinterpret_cast<Instance<T>*>(object)->value;
  if (value == nullptr) Raise(PyExc_TypeError, "the object is not initialised");
  return *value;
}

template <typename T>
Object Wrap(std::unique_ptr<T> value) {
  Object object = Object::Steal(PyType_GenericAlloc(Instance<T>::type, 0));
  reinterpret_cast<Instance<T>*>(object.get())->value = value.release();
  return object;
}

// Returns what `work` does as a new reference, or null with the error indicator set.
template <typename Work>
PyObject* ResultOf(const Work& work) noexcept {
  try {
    using Result = decltype(work());
    if constexpr (std::is_void_v<Result>) {
      work();
      return Object::Borrow(Py_None).release();
    } else if constexpr (std::is_same_v<Result, Object>) {
      return work().release();
    } else if constexpr (kIsA<Result, std::unique_ptr>) {
      return Wrap(work()).release();
    } else {
      return ToPython(work()).release();
    }
  } catch (...) {
    SetErrorFromException();
    return nullptr;
  }
}

namespace binding {

using Arguments = std::span<PyObject* const>;

// Calls `function` with `self`, if there is one, and then the converted arguments.
template <typename... Parameters, typename Function, size_t... kIndex, typename... Self>
decltype(auto) Apply(Function function, Arguments arguments, std::index_sequence<kIndex...>,
                     Self&... self) {
  if (arguments.size() != sizeof...(Parameters)) {
    Raise(PyExc_TypeError, "the number of arguments is wrong");
  }
  return std::invoke(function, self...,
                     FromPython<std::remove_cvref_t<Parameters>>(arguments[kIndex])...);
}

template <typename Result, typename... Parameters>
Result CallFunction(Result (*function)(Parameters...), Arguments arguments) {
  return Apply<Parameters...>(function, arguments, std::index_sequence_for<Parameters...>());
}

template <typename Result, typename T, typename... Parameters>
Result CallMethod(Result (T::*method)(Parameters...), PyObject* self, Arguments arguments) {
  return Apply<Parameters...>(method, arguments, std::index_sequence_for<Parameters...>(),
                              Unwrap<T>(self));
}
template <typename Result, typename T, typename... Parameters>
Result CallMethod(Result (T::*method)(Parameters...) const, PyObject* self, Arguments arguments) {
  return Apply<Parameters...>(method, arguments, std::index_sequence_for<Parameters...>(),
                              Unwrap<T>(self));
}
template <typename Result, typename T, typename... Parameters>
Result CallMethod(Result (*method)(T&, Parameters...), PyObject* self, Arguments arguments) {
  return Apply<Parameters...>(method, arguments, std::index_sequence_for<Parameters...>(),
                              Unwrap<std::remove_const_t<T>>(self));
}

inline PyMethodDef Define(const char* name,
                          PyObject* (*entry)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)), METH_FASTCALL};
}

template <typename T, typename... Parameters>
int Initialize(PyObject* self, PyObject* args, PyObject* kwargs) noexcept {
  try {
    if (kwargs != nullptr && PyDict_Size(kwargs) > 0) {
      Raise(PyExc_TypeError, "the arguments must be given by position");
    }
    std::unique_ptr<T> made = Apply<Parameters...>(
        [](Parameters&&... values) { return std::make_unique<T>(std::move(values)...); },
        FromPython<std::vector<PyObject*>>(args), std::index_sequence_for<Parameters...>());
    T*& value = reinterpret_cast<Instance<T>*>(self)->value;
    // Another thread may be using the first.
    if (value != nullptr) Raise(PyExc_TypeError, "the object is already initialised");
    value = made.release();
    return 0;
  } catch (...) {
    SetErrorFromException();
    return -1;
  }
}

template <typename T>
void Deallocate(PyObject* self) noexcept {
  delete reinterpret_cast<Instance<T>*>(self)->value;
  // It may be a subclass, which allocates in another way. Each instance has a reference to it.
  PyTypeObject* type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DecRef(reinterpret_cast<PyObject*>(type));
}

}  // namespace binding

template <auto kFunction>
PyMethodDef Function(const char* name) {
  return binding::Define(name, [](PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    return ResultOf([&] {
      return binding::CallFunction(kFunction, {arguments, arguments + count});
    });
  });
}

// `kMethod` is a member function, or a function whose first parameter is a reference to the object.
template <auto kMethod>
PyMethodDef Method(const char* name) {
  return binding::Define(name, [](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return ResultOf([&] {
      return binding::CallMethod(kMethod, self, {arguments, arguments + count});
    });
  });
}

// The slot for an __init__ that passes these on to T's constructor.
template <typename T, typename... Parameters>
PyType_Slot Constructor() {
  return {Py_tp_init, reinterpret_cast<void*>(binding::Initialize<T, Parameters...>)};
}

// `name` includes the module's. It and `methods`, which ends with an empty one, must last for ever.
// The cycle collector cannot see into a T, so that must hold nothing that leads back to its owner.
template <typename T>
void AddClass(const Object& module, const char* name, PyMethodDef* methods,
              std::vector<PyType_Slot> slots = {}) {
  slots.push_back({Py_tp_methods, methods});
  slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(binding::Deallocate<T>)});
  slots.push_back({});
  PyType_Spec spec = {.name = name,
                      .basicsize = sizeof(Instance<T>),
                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
                      .slots = slots.data()};
  Instance<T>::type = reinterpret_cast<PyTypeObject*>(Checked(PyType_FromSpec(&spec)));
  Checked(PyModule_AddType(module.get(), Instance<T>::type));
}

}  // namespace strop::python
