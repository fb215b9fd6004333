// C++ values as Python objects, and back. Everything here needs the GIL.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "apps/python/native/object.h"
#include "apps/python/native/thread_exit.h"

namespace strop::python {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

// Python's bytes, which never change, and so may be read without the GIL.
class Bytes {
 public:
  explicit Bytes(PyObject* object) : object_(Object::Borrow(object)) {
    char* data = nullptr;
    Py_ssize_t size = 0;
    Checked(PyBytes_AsStringAndSize(object, &data, &size));
    view_ = {data, static_cast<size_t>(size)};
  }

  const Object& object() const { return object_; }
  std::string_view view() const { return view_; }

 private:
  Object object_;
  std::string_view view_;
};

// A vector takes any iterable, and an optional takes None. A class that is not listed here is
// constructed from the object.
template <typename T>
T FromPython(PyObject* object) {
  if constexpr (std::same_as<T, PyObject*>) {
    return object;
  } else if constexpr (std::same_as<T, Object>) {
    return Object::Borrow(object);
  } else if constexpr (std::same_as<T, bool>) {
    return Checked(PyObject_IsTrue(object)) != 0;
  } else if constexpr (std::integral<T>) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (number == -1 && PyErr_Occurred() != nullptr) throw PythonError();
    // LiteRT raises this class for such an index.
    if (overflow != 0 || !std::in_range<T>(number)) {
      Raise(PyExc_TypeError, "an integer argument is out of range");
    }
    return static_cast<T>(number);
  } else if constexpr (std::same_as<T, double>) {
    const double number = PyFloat_AsDouble(object);
    if (number == -1 && PyErr_Occurred() != nullptr) throw PythonError();
    return number;
  } else if constexpr (std::same_as<T, std::string>) {
    Py_ssize_t size = 0;
    const char* text = Checked(PyUnicode_AsUTF8AndSize(object, &size));
    return T(text, size);
  } else if constexpr (kIsA<T, std::optional>) {
    return object == Py_None ? T() : T(FromPython<typename T::value_type>(object));
  } else if constexpr (kIsA<T, std::pair>) {
    return {FromPython<typename T::first_type>(Checked(PyTuple_GetItem(object, 0))),
            FromPython<typename T::second_type>(Checked(PyTuple_GetItem(object, 1)))};
  } else if constexpr (kIsA<T, std::vector>) {
    // Unlike a list, a tuple cannot change while its items are converted.
    const Object tuple = Object::Steal(PySequence_Tuple(object));
    const Py_ssize_t size = PyTuple_Size(tuple.get());
    T items;
    items.reserve(size);
    for (Py_ssize_t i = 0; i < size; ++i) {
      items.push_back(FromPython<typename T::value_type>(PyTuple_GetItem(tuple.get(), i)));
    }
    return items;
  } else {
    return T(object);
  }
}

template <typename... Items>
Object MakeTuple(const Items&... items);

// A map gives a dict, any other range a list, and a pair a tuple.
template <typename T>
Object ToPython(const T& value) {
  if constexpr (std::same_as<T, Object>) {
    return value;
  } else if constexpr (std::same_as<T, PyObject*>) {
    return Object::Borrow(value);
  } else if constexpr (std::same_as<T, bool>) {
    return Object::Borrow(value ? Py_True : Py_False);
  } else if constexpr (std::signed_integral<T>) {
    return Object::Steal(PyLong_FromLongLong(value));
  } else if constexpr (std::unsigned_integral<T>) {
    return Object::Steal(PyLong_FromUnsignedLongLong(value));
  } else if constexpr (std::floating_point<T>) {
    return Object::Steal(PyFloat_FromDouble(value));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return ToText(value);
  } else if constexpr (kIsA<T, std::optional>) {
    return value ? ToPython(*value) : Object::Borrow(Py_None);
  } else if constexpr (kIsA<T, std::pair>) {
    return MakeTuple(value.first, value.second);
  } else if constexpr (requires { typename T::mapped_type; }) {
    Object dict = Object::Steal(PyDict_New());
    for (const auto& [key, item] : value) {
      Checked(PyDict_SetItem(dict.get(), ToPython(key).get(), ToPython(item).get()));
    }
    return dict;
  } else {
    Object list = Object::Steal(PyList_New(0));
    for (const auto& item : value) Checked(PyList_Append(list.get(), ToPython(item).get()));
    return list;
  }
}

template <typename... Items>
Object MakeTuple(const Items&... items) {
  return Object::Steal(PyTuple_Pack(sizeof...(items), ToPython(items).get()...));
}

inline Object MakeDict(std::initializer_list<std::pair<const char*, Object>> items) {
  Object dict = Object::Steal(PyDict_New());
  for (const auto& [key, item] : items) Checked(PyDict_SetItemString(dict.get(), key, item.get()));
  return dict;
}

template <typename... Arguments>
Object CallPython(const Object& function, const Arguments&... arguments) {
  return Object::Steal(StropCallOrHang(function.get(), MakeTuple(arguments...).get()));
}

}  // namespace strop::python
