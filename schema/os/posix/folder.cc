#include "schema/os/folder.h"

#include <filesystem>
#include <system_error>

#include "schema/os/native_file.h"

namespace strop {

absl::Status CreateFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(Printable(path), ": cannot create the folder: ", error.message()));
}

int ReadFolder(const std::string& folder, std::vector<FolderEntry>& entries) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    entries.push_back({entry->path().filename(), is_directory(entry->symlink_status(gone))});
  }
  return error.value();
}

}  // namespace strop
