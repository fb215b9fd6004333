#include "schema/os/standard_streams.h"

#include <algorithm>
#include <array>

#include "schema/os/windows/win32.h"

namespace strop {
namespace {

bool ContinuesLetter(char byte) { return (byte & 0xC0) == 0x80; }

// A console would take bytes for letters of its code page, which other programs share.
bool WriteToConsole(HANDLE console, absl::string_view text) {
  constexpr size_t kLongestLetter = 4;
  std::array<wchar_t, 2048> wide;
  while (!text.empty()) {
    size_t size = std::min(text.size(), wide.size() - kLongestLetter);
    while (size < std::min(text.size(), wide.size()) && ContinuesLetter(text[size])) ++size;
    const absl::string_view piece = text.substr(0, size);
    const int count = MultiByteToWideChar(CP_UTF8, 0, piece.data(), static_cast<int>(piece.size()),
                                          wide.data(), static_cast<int>(wide.size()));
    DWORD written = 0;
    if (!WriteConsoleW(console, wide.data(), count, &written, nullptr)) return false;
    text.remove_prefix(size);
  }
  return true;
}

// Not through the C library, which would put a carriage return before each line feed.
bool WriteToStream(DWORD which, absl::string_view text) {
  HANDLE stream = GetStdHandle(which);
  DWORD mode = 0;
  return GetConsoleMode(stream, &mode) ? WriteToConsole(stream, text) : WriteAll(stream, text);
}

}  // namespace

bool WriteToStandardOutput(absl::string_view text) {
  return WriteToStream(STD_OUTPUT_HANDLE, text);
}

void WriteErrorLine(const char* prefix, const char* text) {
  for (const char* piece : {prefix, text, "\n"}) WriteToStream(STD_ERROR_HANDLE, piece);
}

}  // namespace strop
