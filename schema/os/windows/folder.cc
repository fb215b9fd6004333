#include "schema/os/folder.h"

#include "absl/cleanup/cleanup.h"

#include "schema/os/native_file.h"
#include "schema/os/path.h"
#include "schema/os/windows/win32.h"

namespace strop {
namespace {

// Takes the text of a NativePath. Returns an error or 0.
int CreateWithParents(const std::string& folder) {
  const auto create = [&] {
    if (CreateDirectoryW(NativePath(folder).c_str(), nullptr)) return 0;
    // The error for one that exists may be any, as for a drive's top folder.
    const int error = LastSystemError();
    return InfoOf(folder).kind == PathInfo::kFolder ? 0 : error;
  };
  const int error = create();
  const std::string parent = FolderOf(folder);
  if (!MeansAbsent(error) || parent.size() >= folder.size()) return error;
  const int above = CreateWithParents(parent);
  return above != 0 ? above : create();
}

}  // namespace

absl::Status CreateFolder(const std::string& path) {
  const int error = CreateWithParents(ToUtf8(NativePath(path)));
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(SystemError("create the folder", path, error).message());
}

int ReadFolder(const std::string& folder, std::vector<FolderEntry>& entries) {
  if (folder.empty()) return ERROR_PATH_NOT_FOUND;
  WIN32_FIND_DATAW entry;
  HANDLE listing = FindFirstFileW(NativePath(JoinPath(folder, "*")).c_str(), &entry);
  if (listing == INVALID_HANDLE_VALUE) {
    // A drive's top folder has no "." to find.
    return GetLastError() == ERROR_FILE_NOT_FOUND ? 0 : LastSystemError();
  }
  const absl::Cleanup closer = [listing] { FindClose(listing); };
  do {
    std::string name = ToUtf8(entry.cFileName);
    if (name == "." || name == "..") continue;
    // Other reparse points, such as the folders of a cloud drive, are what they seem.
    const bool is_link = (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
                         IsReparseTagNameSurrogate(entry.dwReserved0) != 0;
    entries.push_back(
        {std::move(name), (entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 && !is_link});
  } while (FindNextFileW(listing, &entry));
  return GetLastError() == ERROR_NO_MORE_FILES ? 0 : LastSystemError();
}

}  // namespace strop
