#include "schema/os/folder.h"

#include <algorithm>

#include "schema/os/native_file.h"
#include "schema/os/path.h"

namespace strop {

absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& folder, DotFiles dot_files) {
  std::vector<std::string> files;
  // The next in order is last.
  std::vector<FolderEntry> pending = {{.name = "", .is_folder = true}};
  while (!pending.empty()) {
    FolderEntry next = std::move(pending.back());
    pending.pop_back();
    if (!next.is_folder) {
      files.push_back(std::move(next.name));
      continue;
    }
    const bool is_top = next.name.empty();
    std::vector<FolderEntry> entries;
    if (const int error = ReadFolder(is_top ? folder : JoinPath(folder, next.name), entries)) {
      return SystemError("read the folder", folder, error);
    }
    std::ranges::sort(entries, std::ranges::greater(), &FolderEntry::name);
    for (FolderEntry& entry : entries) {
      if (dot_files == DotFiles::kSkip && entry.name.starts_with('.')) continue;
      if (!is_top) entry.name = absl::StrCat(next.name, "/", entry.name);
      pending.push_back(std::move(entry));
    }
  }
  return files;
}

}  // namespace strop
