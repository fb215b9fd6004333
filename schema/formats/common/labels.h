#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace strop {

// One label per line. A byte-order mark, carriage returns and blank last lines are dropped. Inner
// blank lines stay, because a label's line number is its class.
std::vector<std::string> ParseLabels(absl::string_view text);

// Windows editors put one before UTF-8 text.
absl::string_view WithoutByteOrderMark(absl::string_view text);

}  // namespace strop
