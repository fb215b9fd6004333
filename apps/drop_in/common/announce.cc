#include "apps/drop_in/common/announce.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace strop::drop_in {

void AnnounceModel(std::string_view peer, std::string_view path, size_t bytes) {
  const char* verbose = std::getenv(kVerboseVariable);
  if (verbose == nullptr || *verbose == '\0') return;
  std::string model(path);
  // A file's name must not steer the terminal.
  std::ranges::replace_if(
      model, [](unsigned char c) { return c < ' ' || c == '\x7F'; }, '?');
  if (model.empty()) model = "a model of " + std::to_string(bytes) + " bytes from memory";
  // One call, so that the lines of several processes do not mix.
  std::fprintf(stderr, "strop: loaded %s in place of %.*s\n", model.c_str(),
               static_cast<int>(peer.size()), peer.data());
}

}  // namespace strop::drop_in
