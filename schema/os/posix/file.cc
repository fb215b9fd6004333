#include "schema/os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"

#include "schema/os/native_file.h"
#include "schema/os/posix/file_system.h"

namespace strop {
namespace {

absl::Status WriteAll(int file, absl::string_view data, const std::string& path) {
  while (!data.empty()) {
    const ssize_t count = write(file, data.data(), data.size());
    if (count >= 0) {
      data.remove_prefix(count);
    } else if (errno != EINTR) {
      return SystemError("write", path);
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsReadOnlyFile(const std::string& path) {
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0) return false;
  const int reason = errno;
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return false;
  if (reason == EROFS) return IsReadOnlyFileSystem(info.st_dev);
  return (info.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0;
}

absl::Status WriteFileAtomically(const std::string& path,
                                 absl::FunctionRef<absl::Status(ByteSink)> write) {
  namespace fs = std::filesystem;
  // A link keeps pointing at the file, and a device or pipe is never replaced.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return SystemError("write", path, error.value());
  if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
    return Invalid(Printable(path), ": cannot write: it is not a regular file");
  }

  const fs::path temporary = target.parent_path() / TemporaryName(getpid());
  int file = OpenUnnamedFile((target.parent_path() / ".").c_str());
  const bool is_unnamed = file >= 0;
  if (!is_unnamed) file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return SystemError("write", path);
  const absl::Cleanup closer = [&] {
    close(file);
    unlink(temporary.c_str());
  };

  // A private file stays private. This fails only where files have no modes, as on FAT.
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777);

  STROP_RETURN_IF_ERROR(write([&](absl::string_view data) { return WriteAll(file, data, path); }));
  if (fsync(file) != 0 || (is_unnamed && !NameFile(file, temporary.c_str())) ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    return SystemError("write", path);
  }
  return absl::OkStatus();
}

}  // namespace strop
