#include "apps/drop_in/onnxruntime/status.h"

#include <exception>
#include <new>

#include "strop/strop.hpp"

namespace strop::ort {
namespace {

// Null would mean success. The message is short enough to lie within its string.
OrtStatus* OutOfMemoryStatus() noexcept {
  static OrtStatus status{OrtErrorCode::kFail, "no memory", true};
  return &status;
}

OrtErrorCode CodeFor(strop_status status) {
  switch (status) {
    case STROP_ERROR_UNSUPPORTED:
      return OrtErrorCode::kNotImplemented;
    case STROP_ERROR_NOT_FOUND:
      return OrtErrorCode::kNoSuchFile;
    default:
      return OrtErrorCode::kFail;
  }
}

}  // namespace

void Fail(OrtErrorCode code, const std::string& message) { throw Failure(code, message); }

void Reject(const std::string& message) { Fail(OrtErrorCode::kInvalidArgument, message); }

std::string Quoted(std::string_view text) { return "'" + std::string(text) + "'"; }

OrtStatus* StatusOfException() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return CreateStatus(failure.code(), failure.what());
  } catch (const Error& error) {
    return CreateStatus(CodeFor(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return OutOfMemoryStatus();
  } catch (const std::exception& error) {
    return CreateStatus(OrtErrorCode::kRuntimeException, error.what());
  } catch (...) {
    return CreateStatus(OrtErrorCode::kFail, "an unknown exception was thrown");
  }
}

OrtStatus* StatusOfMissing(OrtErrorCode code, const char* entry) noexcept {
  try {
    return new OrtStatus{code, std::string("Strop does not provide OrtApi's entry ") + entry};
  } catch (const std::bad_alloc&) {
    return OutOfMemoryStatus();
  }
}

OrtStatus* CreateStatus(OrtErrorCode code, const char* message) noexcept {
  try {
    return new OrtStatus{code, message != nullptr ? message : ""};
  } catch (const std::bad_alloc&) {
    return OutOfMemoryStatus();
  }
}

OrtErrorCode GetErrorCode(const OrtStatus* status) noexcept {
  return status != nullptr ? status->code : OrtErrorCode::kOk;
}

const char* GetErrorMessage(const OrtStatus* status) noexcept {
  return status != nullptr ? status->message.c_str() : "";
}

void ReleaseStatus(OrtStatus* status) noexcept {
  if (status != nullptr && !status->is_static) delete status;
}

}  // namespace strop::ort
