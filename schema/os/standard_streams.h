// A file or pipe gets the bytes as they are, and a Windows console the letters that they stand for
// in UTF-8. Nothing is buffered, and nothing allocated.
#pragma once

#include "absl/strings/string_view.h"

namespace strop {

// Returns whether all of it was written.
bool WriteToStandardOutput(absl::string_view text);

// Writes both and a line feed to standard error.
void WriteErrorLine(const char* prefix, const char* text);

}  // namespace strop
