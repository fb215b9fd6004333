// Checks on where a .strop file is to be written.
#pragma once

#include <string>

#include "runtime/loader/load.h"

namespace strop {

// Refuses to write over the file that the model came from, unless that loses nothing: it is a
// .strop file, and the new one is not compressed.
absl::Status CheckSparesSource(const LoadRecord& source, const std::string& path, bool compresses);

// Fails as writing the file would, but leaves it as it is. For use before long work.
absl::Status CheckCanWrite(const std::string& path);

}  // namespace strop
