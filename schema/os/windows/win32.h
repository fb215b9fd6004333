// Windows' own header, and what the sources of this folder share. They use only the calls that take
// UTF-16, as the others know only the letters of the user's code page.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace strop {

// What is not valid becomes U+FFFD.
std::wstring ToUtf16(absl::string_view text);
std::string ToUtf8(std::wstring_view text);

// The text from a call that fills a buffer and returns the length, or returns the size that it
// needs if the buffer is too small. Empty after a failure.
std::wstring TextFrom(absl::FunctionRef<DWORD(wchar_t* buffer, DWORD size)> call);

// The path in the form \\?\C:\..., which may be longer than 260 characters. For a path that is not
// valid or not UTF-8, it is one that every call refuses as an invalid name.
std::wstring NativePath(const std::string& path);

// Closes a handle, without changing what GetLastError returns. Either value for "none" will do.
class Handle {
 public:
  explicit Handle(HANDLE handle) : handle_(handle == INVALID_HANDLE_VALUE ? nullptr : handle) {}
  Handle(Handle&& other) noexcept : handle_(other.Release()) {}
  ~Handle() { Close(); }

  explicit operator bool() const { return handle_ != nullptr; }
  HANDLE get() const { return handle_; }
  HANDLE Release() { return std::exchange(handle_, nullptr); }
  void Close();

 private:
  HANDLE handle_;
};

// Opens a file or folder. As on other systems, others may still write, rename and delete it.
Handle OpenShared(const std::wstring& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                  DWORD flags = FILE_FLAG_BACKUP_SEMANTICS,
                  SECURITY_ATTRIBUTES* security = nullptr);

// Returns whether all of it was written.
bool WriteAll(HANDLE file, absl::string_view data);

}  // namespace strop
