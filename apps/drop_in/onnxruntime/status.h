// Failures: exceptions within the library, and statuses at its boundary.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/abi.h"

namespace strop::ort {

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
  // ReleaseStatus leaves such a status alone.
  bool is_static = false;
};

class Failure : public std::runtime_error {
 public:
  Failure(OrtErrorCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  OrtErrorCode code() const { return code_; }

 private:
  OrtErrorCode code_;
};

[[noreturn]] void Fail(OrtErrorCode code, const std::string& message);
// With kInvalidArgument.
[[noreturn]] void Reject(const std::string& message);

std::string Quoted(std::string_view text);

// An array from the client, which may be null only if it is empty.
template <typename T>
std::span<T> ArrayOf(T* data, size_t count) {
  if (data == nullptr && count > 0) Reject("an array is null, but its length is not 0");
  return {data, count};
}

// For the exception that is being handled.
OrtStatus* StatusOfException() noexcept;
// Says that Strop lacks an entry, which is given by its name or else its number.
OrtStatus* StatusOfMissing(OrtErrorCode code, const char* entry) noexcept;

OrtStatus* CreateStatus(OrtErrorCode code, const char* message) noexcept;
OrtErrorCode GetErrorCode(const OrtStatus* status) noexcept;
const char* GetErrorMessage(const OrtStatus* status) noexcept;
void ReleaseStatus(OrtStatus* status) noexcept;

}  // namespace strop::ort
