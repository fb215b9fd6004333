#include "schema/os/environment.h"

#include <new>
#include <vector>

#include "schema/os/path.h"
#include "schema/os/windows/win32.h"

// How the C library splits the command line for a `wmain`. Documented, but in no header.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __wgetmainargs(int* count, wchar_t*** words, wchar_t*** environment,
                              int expands_wildcards, int* new_mode);

namespace strop {

ProgramArguments ArgumentsOfMain(int /*argc*/, char** /*argv*/) {
  int count = 0;
  wchar_t** wide = nullptr;
  wchar_t** environment = nullptr;
  int new_mode = 0;
  if (__wgetmainargs(&count, &wide, &environment, 0, &new_mode) < 0) throw std::bad_alloc();
  static std::vector<std::string> texts;
  static std::vector<char*> words;
  texts.resize(count);
  words.assign(count + 1, nullptr);
  for (int i = 0; i < count; ++i) {
    texts[i] = ToUtf8(wide[i]);
    words[i] = texts[i].data();
  }
  return {count, words.data()};
}

std::optional<std::string> Variable(const char* name) {
  const std::wstring wide = ToUtf16(name);
  if (GetEnvironmentVariableW(wide.c_str(), nullptr, 0) == 0) return std::nullopt;
  return ToUtf8(TextFrom([&](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(wide.c_str(), buffer, size);
  }));
}

std::string UserCacheFolder() {
  std::string folder = Variable("LOCALAPPDATA").value_or("");
  return RootLength(folder) > 0 ? folder : "";
}

}  // namespace strop
