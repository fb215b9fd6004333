#include "schema/os/native_file.h"

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

#include "schema/os/windows/win32.h"

namespace strop {
namespace {

// ERROR_DIRECTORY_NOT_SUPPORTED, which MinGW and Wine lack.
constexpr DWORD kIsAFolder = 336;

// NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is a number.
HANDLE AsHandle(intptr_t number) { return reinterpret_cast<HANDLE>(number); }

// From the file's own position, unless `place` gives another.
int64_t ReadSome(HANDLE file, void* target, size_t size, OVERLAPPED* place) {
  constexpr size_t kLargestRead = 16 << 20;
  DWORD count = 0;
  if (ReadFile(file, target, static_cast<DWORD>(std::min(size, kLargestRead)), &count, place)) {
    return count;
  }
  return GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE ? 0 : -1;
}

}  // namespace

int LastSystemError() { return static_cast<int>(GetLastError()); }

std::string SystemErrorText(int error) {
  if (error == kIsAFolder) return "Is a directory";
  std::array<wchar_t, 512> buffer;
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, error, 0, buffer.data(), buffer.size(), nullptr);
  if (length == 0) return absl::StrCat("Windows error ", error);
  const std::string text = ToUtf8({buffer.data(), length});
  return std::string(absl::StripSuffix(absl::StripAsciiWhitespace(text), "."));
}

bool MeansAbsent(int error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}

InputFile::~InputFile() { Handle(AsHandle(handle_)).Close(); }

absl::Status InputFile::Open(const std::string& path) {
  Handle file = OpenShared(NativePath(path), GENERIC_READ);
  if (!file) return SystemError("open", path);
  handle_ = reinterpret_cast<intptr_t>(file.Release());
  return UpdateInfo() ? absl::OkStatus() : SystemError("open", path);
}

bool InputFile::UpdateInfo() {
  if (const DWORD type = GetFileType(AsHandle(handle_)); type != FILE_TYPE_DISK) {
    info_ = {.is_pipe = type == FILE_TYPE_PIPE};
    return true;
  }
  BY_HANDLE_FILE_INFORMATION info;
  if (!GetFileInformationByHandle(AsHandle(handle_), &info)) return false;
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    SetLastError(kIsAFolder);
    return false;
  }
  const FILETIME& time = info.ftLastWriteTime;
  info_ = {.is_regular = true,
           .size = int64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow,
           .time = uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime};
  return true;
}

int64_t InputFile::Read(void* target, size_t size) const {
  return ReadSome(AsHandle(handle_), target, size, nullptr);
}

int64_t InputFile::ReadAt(size_t offset, void* target, size_t size) const {
  size_t filled = 0;
  while (filled < size) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset + filled);
    place.OffsetHigh = static_cast<DWORD>((offset + filled) >> 32);
    const int64_t count =
        ReadSome(AsHandle(handle_), static_cast<char*>(target) + filled, size - filled, &place);
    if (count < 0) return -1;
    if (count == 0) break;
    filled += count;
  }
  return static_cast<int64_t>(filled);
}

Bytes InputFile::Map() const {
  // A file that has been replaced is deleted when its last handle is closed, but only if it is not
  // mapped by then. So the view keeps a handle.
  HANDLE copy = nullptr;
  if (!DuplicateHandle(GetCurrentProcess(), AsHandle(handle_), GetCurrentProcess(), &copy, 0, FALSE,
                       DUPLICATE_SAME_ACCESS)) {
    return {};
  }
  Handle owner(copy);
  const auto file = std::make_shared<Handle>(std::move(owner));
  const Handle mapping(CreateFileMappingW(file->get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (!mapping) return {};
  const auto size = static_cast<size_t>(info_.size);
  const void* start = MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size);
  if (start == nullptr) return {};
  const auto unmap = [file](const void* view) { UnmapViewOfFile(view); };
  return {{static_cast<const std::byte*>(start), unmap}, size};
}

}  // namespace strop
