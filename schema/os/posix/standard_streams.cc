#include "schema/os/standard_streams.h"

#include <cstdio>

namespace strop {

bool WriteToStandardOutput(absl::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
         std::fflush(stdout) == 0;
}

void WriteErrorLine(const char* prefix, const char* text) {
  std::fprintf(stderr, "%s%s\n", prefix, text);
}

}  // namespace strop
