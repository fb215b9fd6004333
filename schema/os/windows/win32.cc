#include "schema/os/windows/win32.h"

#include <algorithm>

namespace strop {

std::wstring ToUtf16(absl::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                  wide.data(), static_cast<int>(wide.size())));
  return wide;
}

std::string ToUtf8(std::wstring_view text) {
  constexpr int kMostBytesPerUnit = 3;
  std::string narrow(kMostBytesPerUnit * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    narrow.data(), static_cast<int>(narrow.size()), nullptr,
                                    nullptr));
  return narrow;
}

std::wstring TextFrom(absl::FunctionRef<DWORD(wchar_t*, DWORD)> call) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
    const bool fits = length < text.size();
    text.resize(fits ? length : length + 1);
    if (fits) return text;
  }
}

std::wstring NativePath(const std::string& path) {
  constexpr const wchar_t* kInvalidName = L"|";
  std::wstring wide = ToUtf16(path);
  if (ToUtf8(wide) != path) return kInvalidName;
  if (wide.empty() || wide.starts_with(LR"(\\?\)")) return wide;
  // It also turns slashes into backslashes and resolves "..", which that form leaves undone.
  std::wstring full = TextFrom([&](wchar_t* buffer, DWORD size) {
    return GetFullPathNameW(wide.c_str(), size, buffer, nullptr);
  });
  if (full.empty()) return kInvalidName;
  if (full.starts_with(LR"(\\.\)") || full.starts_with(LR"(\\?\)")) return full.replace(2, 1, L"?");
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

void Handle::Close() {
  const DWORD error = GetLastError();
  if (handle_ != nullptr) CloseHandle(Release());
  SetLastError(error);
}

Handle OpenShared(const std::wstring& path, DWORD access, DWORD disposition, DWORD flags,
                  SECURITY_ATTRIBUTES* security) {
  return Handle(CreateFileW(path.c_str(), access,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, security,
                            disposition, flags, nullptr));
}

bool WriteAll(HANDLE file, absl::string_view data) {
  // Network shares refuse writes of many megabytes.
  constexpr size_t kLargestWrite = 16 << 20;
  while (!data.empty()) {
    const auto size = static_cast<DWORD>(std::min(data.size(), kLargestWrite));
    DWORD written = 0;
    if (!WriteFile(file, data.data(), size, &written, nullptr)) return false;
    data.remove_prefix(written);
  }
  return true;
}

}  // namespace strop
