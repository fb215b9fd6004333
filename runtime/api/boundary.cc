#include "runtime/api/boundary.h"

#include <new>
#include <stdexcept>
#include <string>

#include "schema/os/threads.h"
#include "schema/support/memory_budget.h"

namespace strop::api {
namespace {

// Apart from TextOfThisThread, so that running out of memory can be reported without any.
thread_local const char* last_message = "";
thread_local size_t failure_count = 0;

strop_status FailForMemory() {
  ++failure_count;
  last_message = "out of memory";
  return STROP_ERROR_OUT_OF_MEMORY;
}

strop_status Fail(strop_status code, absl::string_view message) noexcept {
  try {
    last_message = TextOfThisThread().assign(message.data(), message.size()).c_str();
  } catch (const std::bad_alloc&) {
    return FailForMemory();
  }
  ++failure_count;
  return code;
}

}  // namespace

strop_status CodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return STROP_OK;
    case absl::StatusCode::kUnimplemented:
      return STROP_ERROR_UNSUPPORTED;
    case absl::StatusCode::kNotFound:
      return STROP_ERROR_NOT_FOUND;
    case absl::StatusCode::kUnavailable:
      return STROP_ERROR_IO;
    case absl::StatusCode::kResourceExhausted:
      return STROP_ERROR_OUT_OF_MEMORY;
    case absl::StatusCode::kCancelled:
      return STROP_ERROR_CANCELLED;
    case absl::StatusCode::kDeadlineExceeded:
      return STROP_ERROR_TIME_LIMIT;
    case absl::StatusCode::kInternal:
      return STROP_ERROR_INTERNAL;
    default:
      return STROP_ERROR_INVALID;
  }
}

absl::Status StatusOf(strop_status code, absl::string_view message) {
  using enum absl::StatusCode;
  for (const absl::StatusCode each :
       {kOk, kUnimplemented, kNotFound, kUnavailable, kResourceExhausted, kCancelled,
        kDeadlineExceeded, kInternal}) {
    absl::Status status(each, message);
    if (CodeOf(status) == code) return status;
  }
  return absl::InvalidArgumentError(message);
}

size_t FailureCount() { return failure_count; }

strop_status Guarded(std::initializer_list<Required> pointers,
                     absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    for (const auto& [pointer, name] : pointers) {
      if (pointer == nullptr) {
        return Fail(STROP_ERROR_INVALID, absl::StrCat("the ", name, " is null"));
      }
    }
    const absl::Status status = body();
    return status.ok() ? STROP_OK : Fail(CodeOf(status), status.message());
  } catch (const std::bad_alloc&) {
    return FailForMemory();
  } catch (const PastMemoryLimit& error) {
    return Fail(STROP_ERROR_OUT_OF_MEMORY, error.what());
  } catch (const std::length_error&) {
    return FailForMemory();
  } catch (const std::exception& error) {
    return Fail(STROP_ERROR_INTERNAL, error.what());
  } catch (...) {
    return Fail(STROP_ERROR_INTERNAL, "an unknown exception was thrown");
  }
}

bool IsPresent(const void* pointer, const char* name) noexcept {
  return Guarded({{pointer, name}}, [] { return absl::OkStatus(); }) == STROP_OK;
}

bool IsInRange(size_t index, size_t count, const char* name) noexcept {
  return Guarded({}, [&] { return CheckPosition(index, count, name); }) == STROP_OK;
}

absl::Status CheckPosition(size_t index, size_t count, const char* name) {
  if (index < count) return absl::OkStatus();
  return Invalid("there is no ", name, " ", index, ": the count is ", count);
}

absl::StatusOr<Dims> DimsFromCaller(const int64_t* shape, size_t rank) {
  if (shape == nullptr && rank > 0) return Invalid("the shape is null");
  if (rank > kMaxRank) return Invalid("the shape has ", rank, " axes; the limit is ", kMaxRank);
  Dims dims(shape, shape + rank);
  STROP_RETURN_IF_ERROR(CheckDims(DataType::kU8, dims));
  return dims;
}

absl::StatusOr<bool> CanBorrow(const void* data, strop_memory_use use) {
  // FlatBuffers are read in place, and their fields are aligned from the start of the file.
  constexpr uintptr_t kBorrowAlignment = 16;
  if (use != STROP_MEMORY_COPY && use != STROP_MEMORY_BORROW) {
    return Invalid(use, " is not a strop_memory_use");
  }
  return use == STROP_MEMORY_BORROW && reinterpret_cast<uintptr_t>(data) % kBorrowAlignment == 0;
}

}  // namespace strop::api

const char* strop_last_error() { return strop::api::last_message; }
