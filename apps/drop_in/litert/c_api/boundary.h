// The C library's error handling: exceptions become a message and the function's failing result.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <string>

#include "apps/drop_in/litert/interpreter/types.h"
#include "strop/strop.hpp"

// Starts the definition of a function of LiteRT's C API. Clients have LiteRT's own declarations.
#define STROP_TFLITE_API extern "C" __attribute__((visibility("default")))

namespace strop::litert {

// Where messages go: to the app's callback, or else to standard error.
struct Reporter {
  using Callback = void (*)(void* context, const char* format, va_list arguments);

  // The message names `function`.
  void Error(const char* function, const char* message) const noexcept;
  // Strop carries on, but not quite as it was asked to. Apps take whatever their callback gets for
  // a failure, so this always goes to standard error.
  static void Warn(const char* function, const char* message) noexcept;

  Callback callback = nullptr;
  void* context = nullptr;
};

template <typename T>
T& Require(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(STROP_ERROR_INVALID, std::string("the ") + name + " is null");
  return *pointer;
}

// The result of a function that returns a struct whose size differs among LiteRT's releases. Its
// caller expects up to 16 bytes in registers, or passes the address for more, and nothing tells
// which it has done. So no memory may be written. x86-64 passes that address first and wants it
// back.
inline uintptr_t UnwrittenStruct([[maybe_unused]] uintptr_t first_argument) {
#ifdef __x86_64__
  return first_argument;
#else
  return 0;
#endif
}

// Reports the exception that is being handled.
TfLiteStatus ReportFailure(const Reporter& reporter, const char* function) noexcept;

template <typename Work>
TfLiteStatus StatusOf(const Reporter& reporter, const char* function, const Work& work) noexcept {
  try {
    work();
    return kTfLiteOk;
  } catch (...) {
    return ReportFailure(reporter, function);
  }
}

// Null after a failure.
template <typename Work>
auto PointerFrom(const Reporter& reporter, const char* function, const Work& work) noexcept {
  decltype(work()) result = nullptr;
  StatusOf(reporter, function, [&] { result = work(); });
  return result;
}

}  // namespace strop::litert
