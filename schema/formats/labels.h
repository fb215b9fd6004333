#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace strop {

// One label per line. A byte-order mark, carriage returns and blank last lines are dropped. Inner
// blank lines stay, because a label's line number is its class.
std::vector<std::string> ParseLabels(absl::string_view text);

}  // namespace strop
