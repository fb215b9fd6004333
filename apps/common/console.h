// A command's output: results on standard output and notes on standard error, or else one error.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "schema/support/status.h"
#include "schema/support/stopwatch.h"
#include "schema/support/text.h"

namespace strop::cli {

// Throws strop::Error.
[[noreturn]] void Throw(const absl::Status& status);

template <typename... Pieces>
[[noreturn]] void Refuse(const Pieces&... pieces) {
  Throw(Invalid(pieces...));
}

inline void OrThrow(const absl::Status& status) {
  if (!status.ok()) Throw(status);
}

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

// With the path before the error's message.
template <typename T>
T OrThrow(absl::StatusOr<T> result, const std::string& path) {
  OrThrow(WithContext(result.status(), Printable(path)));
  return *std::move(result);
}

// Puts the path before the message of any strop::Error from `body`.
void Concerning(const std::string& path, absl::FunctionRef<void()> body);

inline constexpr int kExitFailure = 1;
inline constexpr int kExitWrongCall = 2;
// Of `compare`, which still prints its results.
inline constexpr int kExitDisagreement = 3;

// Prints the error, and returns `exit_status`.
int Complain(int exit_status, const char* message);
// Runs `program` and returns its exit status. If it throws, prints the error through Complain.
int ExitStatusOf(absl::FunctionRef<int()> program);

// Notes wait for PrintResults, so that a command that fails prints its error alone.
void Note(std::string message);
void PrintResults(const std::string& text);

// Drops the notes that are made while it lives.
class MutedNotes {
 public:
  MutedNotes();
  ~MutedNotes();
  MutedNotes(const MutedNotes&) = delete;
  MutedNotes& operator=(const MutedNotes&) = delete;

 private:
  size_t earlier_notes_;
};

}  // namespace strop::cli
