#pragma once

#include <string>

namespace strop::cli {

// Whether the path is a regular file that holds a model, and not an input.
bool IsModelFile(const std::string& path);

}  // namespace strop::cli
