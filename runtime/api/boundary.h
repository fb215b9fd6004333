// The C API's error handling: statuses and exceptions become a code and this thread's message.
#pragma once

#include <initializer_list>

#include "absl/functional/function_ref.h"

#include "schema/tensor/dims.h"
#include "strop/strop.h"

namespace strop::api {

strop_status CodeOf(const absl::Status& status);
// The reverse, for a code that an app's callback returns. An unknown code counts as invalid.
absl::Status StatusOf(strop_status code, absl::string_view message);

// How many calls have failed on this thread. It tells whether strop_last_error() is new.
size_t FailureCount();

// A pointer argument that must not be null, and what to call it.
struct Required {
  const void* pointer;
  const char* name;
};

// Checks the pointers, then runs `body`. Allocates nothing unless something fails.
strop_status Guarded(std::initializer_list<Required> pointers,
                     absl::FunctionRef<absl::Status()> body) noexcept;

// For look-ups, which have no status to return. Each sets the message if it gives false.
bool IsPresent(const void* pointer, const char* name) noexcept;
bool IsInRange(size_t index, size_t count, const char* name) noexcept;

absl::Status CheckPosition(size_t index, size_t count, const char* name);
// Refuses a null list, too many axes and negative sizes.
absl::StatusOr<Dims> DimsFromCaller(const int64_t* shape, size_t rank);
// Whether a model's file in memory is used in place: if that is asked for, and it is aligned.
absl::StatusOr<bool> CanBorrow(const void* data, strop_memory_use use);

// Stores a result that the caller may not want.
template <typename T, typename Value>
void Deliver(T* target, const Value& value) {
  if (target != nullptr) *target = value;
}

// Guarded for a function that makes a handle, which is null after any failure.
template <typename Handle, typename Make>
strop_status Create(Handle** result, std::initializer_list<Required> pointers, const Make& make) {
  if (!IsPresent(static_cast<const void*>(result), "pointer for the result"))
    return STROP_ERROR_INVALID;
  *result = nullptr;
  return Guarded(pointers, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(*result, absl::StatusOr<Handle*>(make()));
    return absl::OkStatus();
  });
}

}  // namespace strop::api
