#include "schema/support/text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace strop {

std::string FormatTable(const TextTable& rows) {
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

}  // namespace strop
