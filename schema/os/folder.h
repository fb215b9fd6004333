#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/support/status.h"

namespace strop {

// Creates the folder and its parents, unless it exists. Errors name the path.
absl::Status CreateFolder(const std::string& path);

// Whether to list the files and folders whose names begin with a dot.
enum class DotFiles : uint8_t { kList, kSkip };

// All in a folder and its subfolders that is no folder itself, by its path within `folder`. A link
// to a folder counts as a file. The paths have slashes and the same order on every system. Errors
// name `folder`.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& folder, DotFiles dot_files);

}  // namespace strop
