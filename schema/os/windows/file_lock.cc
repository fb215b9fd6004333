#include "schema/os/file_lock.h"

#include "absl/cleanup/cleanup.h"

#include "schema/os/native_file.h"
#include "schema/os/windows/win32.h"

namespace strop {

absl::Status WithFileLock(const std::string& path, absl::FunctionRef<absl::Status()> body) {
  const Handle file = OpenShared(NativePath(path), GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS,
                                 FILE_ATTRIBUTE_NORMAL);
  OVERLAPPED start{};
  if (!file || !LockFileEx(file.get(), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &start)) {
    return absl::UnavailableError(SystemError("lock", path).message());
  }
  // Closing the file would free the lock only some time later.
  const absl::Cleanup unlocker = [&] { UnlockFile(file.get(), 0, 0, 1, 0); };
  return body();
}

}  // namespace strop
