// Turns the C++ functions of this library into entries that C can call.
//
// Most entries return a status. Their functions return nothing, and throw. They take a reference or
// a string_view where the client must pass something, and a pointer where null is allowed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {

// A string literal as a template argument.
template <size_t kSize>
struct EntryName {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr EntryName(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }
  char text[kSize] = {};
};

[[noreturn]] inline void RejectNull(const char* entry) {
  Reject(std::string("a required argument of ") + entry + " is null");
}

// How a parameter of type T is passed in C.
template <typename T>
struct Parameter {
  using InC = T;
  static T From(T value, const char* /*entry*/) { return value; }
};

template <typename T>
struct Parameter<T&> {
  using InC = T*;
  static T& From(T* pointer, const char* entry) {
    if (pointer == nullptr) RejectNull(entry);
    return *pointer;
  }
};

template <>
struct Parameter<std::string_view> {
  using InC = const char*;
  static std::string_view From(const char* text, const char* entry) {
    if (text == nullptr) RejectNull(entry);
    return text;
  }
};

template <EntryName kName, auto kFunction>
struct Checked;

template <EntryName kName, typename... Parameters, void (*kFunction)(Parameters...)>
struct Checked<kName, kFunction> {
  static OrtStatus* Call(typename Parameter<Parameters>::InC... arguments) noexcept {
    try {
      kFunction(Parameter<Parameters>::From(arguments, kName.text)...);
      return nullptr;
    } catch (...) {
      return StatusOfException();
    }
  }
};

template <typename Handle>
void Release(Handle* handle) noexcept {
  delete handle;
}

}  // namespace strop::ort
