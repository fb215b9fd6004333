#include "schema/os/environment.h"

#include <cstdlib>

namespace strop {

ProgramArguments ArgumentsOfMain(int argc, char** argv) { return {argc, argv}; }

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::string UserCacheFolder() {
  std::string folder = Variable("XDG_CACHE_HOME").value_or("");
  if (folder.starts_with('/')) return folder;
  folder = Variable("HOME").value_or("");
  return folder.starts_with('/') ? folder + "/.cache" : "";
}

}  // namespace strop
