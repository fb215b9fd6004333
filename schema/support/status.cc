#include "schema/support/status.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "schema/os/path.h"

namespace strop {

absl::Status status_internal::JoinedError(absl::StatusCode code,
                                          std::initializer_list<absl::string_view> pieces) {
  return {code, absl::StrJoin(pieces, "")};
}

absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

std::string Printable(absl::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  // Quotes are harmless, and common in labels. So are backslashes in Windows' paths.
  const char* backslash = PathSeparators()[0] == '\\' ? "\\" : "\\\\";
  return absl::StrReplaceAll(absl::Utf8SafeCEscape(text),
                             {{"\\\\", backslash}, {"\\'", "'"}, {"\\\"", "\""}});
}

std::string Quoted(absl::string_view text) { return absl::StrCat("'", Printable(text), "'"); }

}  // namespace strop
