#include "schema/os/posix/file_system.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include "schema/os/linux/system_file.h"

namespace strop {
namespace {

// An O_TMPFILE file is given a name by linking to its entry in this folder.
constexpr const char* kOpenFiles = "/proc/self/fd/";

}  // namespace

// A read-only view of a writable file system, such as a container's volume, does not count. Nor
// does a network file system, which has no device and which its server can write.
bool IsReadOnlyFileSystem(dev_t device) {
  const std::string mounts = SystemFile("/proc/self/mountinfo");
  const std::string number = absl::StrCat(major(device), ":", minor(device));
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    // The device is the third field. The last three are the type, the source and its own options.
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 6 || fields[2] != number) continue;
    const absl::string_view type = fields[fields.size() - 3];
    return (fields.back() == "ro" || absl::StartsWith(fields.back(), "ro,")) &&
           (major(device) != 0 || type == "ubifs" || type == "tmpfs");
  }
  return false;
}

int OpenUnnamedFile([[maybe_unused]] const char* folder) {
#ifdef O_TMPFILE
  if (access(kOpenFiles, X_OK) == 0) return open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
  return -1;
}

bool NameFile(int file, const char* path) {
  return linkat(AT_FDCWD, absl::StrCat(kOpenFiles, file).c_str(), AT_FDCWD, path,
                AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace strop
