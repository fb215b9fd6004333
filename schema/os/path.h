// Paths. On Windows they are UTF-8, and a backslash separates as a slash does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace strop {

// These look only at the text.

// The characters that end a folder's name. The first is the system's usual one.
absl::string_view PathSeparators();
// How many characters at the start make the path absolute or name a drive, as "/" and "C:" do.
size_t RootLength(absl::string_view path);
// "." for a bare name.
std::string FolderOf(absl::string_view path);
absl::string_view FileNameOf(absl::string_view path);
// The names between the separators.
std::vector<absl::string_view> PartsOf(absl::string_view path);
// `name` must be relative. An empty `folder` adds nothing.
std::string JoinPath(absl::string_view folder, absl::string_view name);

// These ask the file system, and follow links.

struct PathInfo {
  // kAbsent also stands for what cannot be looked at. kOther is a pipe or a device.
  enum Kind : uint8_t { kAbsent, kRegular, kFolder, kOther };

  Kind kind = kAbsent;
  uint64_t size = 0;
};
PathInfo InfoOf(const std::string& path);

// Whether both exist, and are one file.
bool IsSameFile(const std::string& a, const std::string& b);
// The same, or they would be one file once it was written.
bool IsSamePlace(const std::string& a, const std::string& b);

// Replaces any file at `target`. Returns whether that worked.
bool RenameFile(const std::string& source, const std::string& target);

}  // namespace strop
