#include "schema/os/folder.h"

#include <filesystem>

namespace strop {

absl::Status CreateFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(Printable(path), ": cannot create the folder: ", error.message()));
}

}  // namespace strop
