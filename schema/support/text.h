// Tables, counts and units, formatted for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace strop {

// Columns as wide as their widest cell, each line indented. The cells are already printable.
using TextTable = std::vector<std::vector<std::string>>;
std::string FormatTable(const TextTable& rows);

// "1 thread", "2 threads".
std::string Counted(int64_t count, absl::string_view noun);
// "0.0421 ms", "12.3 ms", "1234 ms".
std::string FormatMilliseconds(double milliseconds);
// "812 B", "1.9 MB".
std::string FormatBytes(int64_t bytes);

}  // namespace strop
