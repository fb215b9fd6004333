#include "schema/os/file.h"

#include <vector>

#include "absl/cleanup/cleanup.h"

#include "schema/os/native_file.h"
#include "schema/os/path.h"
#include "schema/os/windows/win32.h"

namespace strop {
namespace {

bool HasAttribute(const std::wstring& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

std::wstring TemporaryBeside(const std::string& path) {
  return NativePath(JoinPath(FolderOf(path), TemporaryName(GetCurrentProcessId())));
}

// Gives it the access rights of `old`, if that exists and has any: a private file stays private.
Handle CreateLike(const std::wstring& path, const std::wstring& old) {
  DWORD size = 0;
  GetFileSecurityW(old.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> rights(size);
  SECURITY_ATTRIBUTES security{.nLength = sizeof security};
  if (size > 0 &&
      GetFileSecurityW(old.c_str(), DACL_SECURITY_INFORMATION, rights.data(), size, &size)) {
    security.lpSecurityDescriptor = rights.data();
  }
  return OpenShared(path, GENERIC_WRITE | DELETE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, &security);
}

bool SetDeletedOnClose(const Handle& file, bool is_deleted) {
  FILE_DISPOSITION_INFO disposition{is_deleted};
  return SetFileInformationByHandle(file.get(), FileDispositionInfo, &disposition,
                                    sizeof disposition);
}

// A file that is open or mapped cannot be replaced, but it can be renamed. It goes once its last
// user has closed it. Returns an error or 0.
int ReplaceFileInUse(const std::wstring& source, const std::wstring& target,
                     const std::wstring& aside) {
  if (!MoveFileExW(target.c_str(), aside.c_str(), 0)) return LastSystemError();
  const int error = MoveFileExW(source.c_str(), target.c_str(), 0) ? 0 : LastSystemError();
  const bool is_restored = error != 0 && MoveFileExW(aside.c_str(), target.c_str(), 0);
  // If both have failed, another writer has taken the name.
  if (!is_restored && (error == 0 || error == ERROR_ALREADY_EXISTS)) {
    OpenShared(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
  }
  return error;
}

int MoveIntoPlace(const std::wstring& source, const std::string& path) {
  // Virus scanners and indexers hold a file for a moment after it is closed.
  constexpr int kTries = 20;
  constexpr DWORD kPauseMilliseconds = 50;
  const std::wstring target = NativePath(path);
  for (int tries = 1;; ++tries) {
    if (MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)) return 0;
    int error = LastSystemError();
    if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION) return error;
    if (error == ERROR_ACCESS_DENIED) {
      error = ReplaceFileInUse(source, target, TemporaryBeside(path));
    }
    if (error == 0 || tries == kTries) return error;
    Sleep(kPauseMilliseconds);
  }
}

}  // namespace

bool IsReadOnlyFile(const std::string& path) {
  const Handle file = OpenShared(NativePath(path), 0);
  BY_HANDLE_FILE_INFORMATION info;
  return GetFileInformationByHandle(file.get(), &info) &&
         (info.dwFileAttributes & (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY)) ==
             FILE_ATTRIBUTE_READONLY;
}

absl::Status WriteFileAtomically(const std::string& path,
                                 absl::FunctionRef<absl::Status(ByteSink)> write) {
  // A link keeps pointing at the file, and a device or pipe is never replaced.
  const PathInfo::Kind kind = InfoOf(path).kind;
  if (kind == PathInfo::kFolder || kind == PathInfo::kOther) {
    return Invalid(Printable(path), ": cannot write: it is not a regular file");
  }
  if (kind == PathInfo::kAbsent && !MeansAbsent(LastSystemError())) {
    return SystemError("write", path);
  }
  // Windows would not delete the old one.
  if (IsReadOnlyFile(path)) return SystemError("write", path, ERROR_ACCESS_DENIED);
  std::string target = path;
  if (kind == PathInfo::kRegular && HasAttribute(NativePath(path), FILE_ATTRIBUTE_REPARSE_POINT)) {
    if (const int error = ResolveLinks(target)) return SystemError("write", path, error);
  }

  const std::wstring temporary = TemporaryBeside(target);
  Handle file = CreateLike(temporary, NativePath(target));
  if (!file) return SystemError("write", path);
  const absl::Cleanup remover = [&] {
    file.Close();
    DeleteFileW(temporary.c_str());
  };
  // Then nothing is left if the process is killed, or stopped by Ctrl-C.
  const bool is_marked = SetDeletedOnClose(file, true);

  STROP_RETURN_IF_ERROR(write([&](absl::string_view data) {
    return WriteAll(file.get(), data) ? absl::OkStatus() : SystemError("write", path);
  }));
  if (!FlushFileBuffers(file.get()) || (is_marked && !SetDeletedOnClose(file, false))) {
    return SystemError("write", path);
  }
  file.Close();
  if (const int error = MoveIntoPlace(temporary, target)) return SystemError("write", path, error);
  return absl::OkStatus();
}

}  // namespace strop
