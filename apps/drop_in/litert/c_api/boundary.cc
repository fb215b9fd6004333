#include "apps/drop_in/litert/c_api/boundary.h"

#include <cstdio>
#include <exception>
#include <new>

namespace strop::litert {
namespace {

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): nothing else can make a va_list.
void CallWithList(const Reporter& reporter, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  reporter.callback(reporter.context, format, arguments);
  va_end(arguments);
}

}  // namespace

void Reporter::Error(const char* function, const char* message) const noexcept {
  if (callback != nullptr) return CallWithList(*this, "%s: %s", function, message);
  std::fprintf(stderr, "strop: error: %s: %s\n", function, message);
}

void Reporter::Warn(const char* function, const char* message) noexcept {
  std::fprintf(stderr, "strop: warning: %s: %s\n", function, message);
}

TfLiteStatus ReportFailure(const Reporter& reporter, const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    reporter.Error(function, error.what());
    if (error.code() == STROP_ERROR_CANCELLED) return kTfLiteCancelled;
  } catch (const std::bad_alloc&) {
    reporter.Error(function, "out of memory");
  } catch (const std::exception& error) {
    reporter.Error(function, error.what());
  } catch (...) {
    reporter.Error(function, "an unknown exception was thrown");
  }
  return kTfLiteError;
}

}  // namespace strop::litert
