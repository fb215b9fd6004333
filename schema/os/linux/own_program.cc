#include <cerrno>
#include <cstdlib>
#include <memory>

#include "schema/os/subprocess.h"

namespace strop {

absl::StatusOr<std::string> OwnProgramPath() {
  const std::unique_ptr<char, void (*)(void*)> path(realpath("/proc/self/exe", nullptr), std::free);
  if (!path) return absl::ErrnoToStatus(errno, "cannot find this program's own file");
  return std::string(path.get());
}

}  // namespace strop
