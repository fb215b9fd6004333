#include "schema/os/path.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "schema/os/native_file.h"
#include "schema/os/windows/win32.h"

namespace strop {
namespace {

// Looking takes no rights to the contents.
Handle OpenToLook(const std::string& path) { return OpenShared(NativePath(path), 0); }

bool IsSameIgnoringCase(const std::wstring& a, const std::wstring& b) {
  return CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, /*bIgnoreCase=*/TRUE) == CSTR_EQUAL;
}

// Whether a NativePath is a link, or leads through one.
bool MayHaveLinks(const std::string& path) {
  if (path.size() <= RootLength(path)) return false;
  const DWORD attributes = GetFileAttributesW(NativePath(path).c_str());
  return attributes == INVALID_FILE_ATTRIBUTES ||
         (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 || RootLength(path) == 0 ||
         MayHaveLinks(FolderOf(path));
}

}  // namespace

absl::string_view PathSeparators() { return R"(\/)"; }

size_t RootLength(absl::string_view path) {
  size_t length = absl::StartsWith(path, R"(\\?\)") ? 4 : 0;
  if (path.size() > length + 1 && absl::ascii_isalpha(path[length]) && path[length + 1] == ':') {
    length += 2;
  }
  return length + (path.find_first_of(PathSeparators(), length) == length ? 1 : 0);
}

PathInfo InfoOf(const std::string& path) {
  const Handle file = OpenToLook(path);
  if (!file) return {};
  BY_HANDLE_FILE_INFORMATION info;
  if (GetFileType(file.get()) != FILE_TYPE_DISK || !GetFileInformationByHandle(file.get(), &info)) {
    return {PathInfo::kOther};
  }
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) return {PathInfo::kFolder};
  return {PathInfo::kRegular, uint64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow};
}

bool IsSameFile(const std::string& a, const std::string& b) {
  // The numbers may change once a file is closed.
  const Handle first = OpenToLook(a);
  const Handle second = OpenToLook(b);
  BY_HANDLE_FILE_INFORMATION x;
  BY_HANDLE_FILE_INFORMATION y;
  return GetFileInformationByHandle(first.get(), &x) &&
         GetFileInformationByHandle(second.get(), &y) &&
         x.dwVolumeSerialNumber == y.dwVolumeSerialNumber && x.nFileIndexHigh == y.nFileIndexHigh &&
         x.nFileIndexLow == y.nFileIndexLow;
}

bool IsSamePlace(const std::string& a, const std::string& b) {
  return IsSameFile(a, b) || IsSameIgnoringCase(NativePath(a), NativePath(b)) ||
         (IsSameIgnoringCase(ToUtf16(FileNameOf(a)), ToUtf16(FileNameOf(b))) &&
          IsSameFile(FolderOf(a), FolderOf(b)));
}

bool RenameFile(const std::string& source, const std::string& target) {
  return MoveFileExW(NativePath(source).c_str(), NativePath(target).c_str(),
                     MOVEFILE_REPLACE_EXISTING);
}

// The result begins with \\?\, so a name that is added to it is taken literally: "NUL" is no device
// there, and ".. " no parent.
int ResolveLinks(std::string& path) {
  const Handle file = OpenToLook(path);
  if (!file) return LastSystemError();
  const std::wstring real = TextFrom([&](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(file.get(), buffer, size, VOLUME_NAME_DOS);
  });
  const int error = LastSystemError();
  // Some RAM disks cannot tell a file's name, nor can Wine a long one.
  path = ToUtf8(real.empty() ? NativePath(path) : real);
  return real.empty() && MayHaveLinks(path) ? error : 0;
}

}  // namespace strop
