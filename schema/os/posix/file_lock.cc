#include "schema/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace strop {

absl::Status WithFileLock(const std::string& path, absl::FunctionRef<absl::Status()> body) {
  const auto failure = [&] {
    const std::string cause = std::generic_category().message(errno);
    return absl::UnavailableError(absl::StrCat(Printable(path), ": cannot lock: ", cause));
  };
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return failure();
  const absl::Cleanup closer = [file] { close(file); };
  while (flock(file, LOCK_EX) != 0) {
    if (errno != EINTR) return failure();
  }
  return body();
}

}  // namespace strop
