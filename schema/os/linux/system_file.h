#pragma once

#include <string>

namespace strop {

// The text of a file under /proc or /sys, which cannot be mapped. Empty if there is no such file.
std::string SystemFile(const std::string& path);

}  // namespace strop
