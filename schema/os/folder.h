#pragma once

#include <string>

#include "schema/support/status.h"

namespace strop {

// Creates the folder and its parents, unless it exists. Errors name the path.
absl::Status CreateFolder(const std::string& path);

}  // namespace strop
