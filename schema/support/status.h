// Errors are absl::Status values whose message is a sentence for the user.
#pragma once

#include <initializer_list>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace strop {
namespace status_internal {

absl::Status JoinedError(absl::StatusCode code, std::initializer_list<absl::string_view> pieces);

// String literals of all lengths pass as one type. Otherwise nearly every message would have its
// own instance of Error, which the run-only library has no room for.
template <typename T>
using Piece = std::conditional_t<std::is_array_v<T>, const char*, const T&>;

template <typename... Pieces>
absl::Status Error(absl::StatusCode code, Pieces... pieces) {
  return JoinedError(code, {static_cast<const absl::AlphaNum&>(pieces).Piece()...});
}

}  // namespace status_internal

// The model or input is wrong.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return status_internal::Error<status_internal::Piece<Pieces>...>(
      absl::StatusCode::kInvalidArgument, pieces...);
}

// The model is valid, but Strop (or one kernel) cannot run it.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return status_internal::Error<status_internal::Piece<Pieces>...>(absl::StatusCode::kUnimplemented,
                                                                   pieces...);
}

// Puts "`context`: " before the message of an error, and keeps its code.
absl::Status WithContext(const absl::Status& status, absl::string_view context);

// Text from a model or a user, safe for a terminal: control characters become escapes.
std::string Printable(absl::string_view text);

// The same in single quotes, for messages.
std::string Quoted(absl::string_view text);

}  // namespace strop

#define STROP_RETURN_IF_ERROR(...)                                       \
  do {                                                                   \
    if (absl::Status strop_status = (__VA_ARGS__); !strop_status.ok()) { \
      return strop_status;                                               \
    }                                                                    \
  } while (false)

#define STROP_CONCAT_INNER(a, b) a##b
#define STROP_CONCAT(a, b) STROP_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define STROP_ASSIGN_OR_RETURN_INNER(result, target, ...) \
  auto result = (__VA_ARGS__);                            \
  if (!result.ok()) return std::move(result).status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define STROP_ASSIGN_OR_RETURN(target, ...) \
  STROP_ASSIGN_OR_RETURN_INNER(STROP_CONCAT(strop_result_, __COUNTER__), target, __VA_ARGS__)
