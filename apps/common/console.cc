#include "apps/common/console.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

#include "runtime/api/boundary.h"
#include "strop/strop.hpp"

namespace strop::cli {
namespace {

std::vector<std::string>& PendingNotes() {
  static std::vector<std::string> notes;
  return notes;
}

}  // namespace

void Throw(const absl::Status& status) {
  throw Error(api::CodeOf(status), std::string(status.message()));
}

void Concerning(const std::string& path, absl::FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    throw Error(error.code(), absl::StrCat(Printable(path), ": ", error.what()));
  }
}

int Complain(int exit_status, const char* message) {
  std::fprintf(stderr, "strop: error: %s\n", message);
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
    std::fprintf(stderr, "strop: note: %s\n", note.c_str());
  }
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    Refuse("cannot write to standard output");
  }
}

std::string FormatTable(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&line, "  ", row[i], std::string(widths[i] - row[i].size(), ' '));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatMilliseconds(double milliseconds) {
  constexpr double kThreeDigits = 100;
  return milliseconds < kThreeDigits ? absl::StrFormat("%.3g ms", milliseconds)
                                     : absl::StrFormat("%.0f ms", milliseconds);
}

std::string FormatBytes(int64_t bytes) {
  constexpr double kKilo = 1024;
  const auto size = static_cast<double>(bytes);
  if (size < kKilo) return absl::StrCat(bytes, " B");
  if (size < kKilo * kKilo) return absl::StrFormat("%.1f KB", size / kKilo);
  return absl::StrFormat("%.1f MB", size / (kKilo * kKilo));
}

void CreateFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) Refuse(Printable(path), ": cannot create the folder: ", error.message());
}

}  // namespace strop::cli
