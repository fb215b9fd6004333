#include "apps/common/console.h"

#include <utility>

#include "runtime/tools/tools.h"
#include "schema/os/standard_streams.h"
#include "strop/strop.hpp"

namespace strop::cli {
namespace {

std::vector<std::string>& PendingNotes() {
  static std::vector<std::string> notes;
  return notes;
}

}  // namespace

void Throw(const absl::Status& status) {
  throw Error(tools::CodeOf(status), std::string(status.message()));
}

void Concerning(const std::string& path, absl::FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    throw Error(error.code(), absl::StrCat(Printable(path), ": ", error.what()));
  }
}

int Complain(int exit_status, const char* message) {
  WriteErrorLine("strop: error: ", message);
  return exit_status;
}

int ExitStatusOf(absl::FunctionRef<int()> program) {
  try {
    return program();
  } catch (const std::bad_alloc&) {
    return Complain(kExitFailure, "out of memory");
  } catch (const std::exception& error) {
    return Complain(kExitFailure, error.what());
  }
}

void Note(std::string message) { PendingNotes().push_back(std::move(message)); }

MutedNotes::MutedNotes() : earlier_notes_(PendingNotes().size()) {}

MutedNotes::~MutedNotes() { PendingNotes().resize(earlier_notes_); }

void PrintResults(const std::string& text) {
  for (const std::string& note : std::exchange(PendingNotes(), {})) {
    WriteErrorLine("strop: note: ", note.c_str());
  }
  if (!WriteToStandardOutput(text)) Refuse("cannot write to standard output");
}

}  // namespace strop::cli
