#include "schema/formats/common/labels.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace strop {

std::vector<std::string> ParseLabels(absl::string_view text) {
  // Spreadsheets on a Mac may end lines with a carriage return alone.
  const char line_end = absl::StrContains(text, '\n') ? '\n' : '\r';
  std::vector<std::string> labels;
  for (const absl::string_view line : absl::StrSplit(WithoutByteOrderMark(text), line_end)) {
    labels.emplace_back(absl::StripTrailingAsciiWhitespace(line));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

absl::string_view WithoutByteOrderMark(absl::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

}  // namespace strop
