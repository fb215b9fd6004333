#include "schema/os/native_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace strop {

int LastSystemError() { return errno; }

std::string SystemErrorText(int error) { return std::generic_category().message(error); }

bool MeansAbsent(int error) { return error == ENOENT; }

InputFile::~InputFile() {
  if (handle_ >= 0) close(static_cast<int>(handle_));
}

absl::Status InputFile::Open(const std::string& path) {
  handle_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return handle_ >= 0 && UpdateInfo() ? absl::OkStatus() : SystemError("open", path);
}

bool InputFile::UpdateInfo() {
  struct stat info {};
  if (fstat(static_cast<int>(handle_), &info) != 0) return false;
  if (S_ISDIR(info.st_mode)) {
    errno = EISDIR;
    return false;
  }
  info_ = {.is_regular = S_ISREG(info.st_mode),
           .is_pipe = S_ISFIFO(info.st_mode),
           .size = info.st_size,
           .time = static_cast<uint64_t>(info.st_mtim.tv_sec) * 1'000'000'000 +
                   static_cast<uint64_t>(info.st_mtim.tv_nsec)};
  return true;
}

int64_t InputFile::Read(void* target, size_t size) const {
  while (true) {
    const ssize_t count = read(static_cast<int>(handle_), target, size);
    if (count >= 0 || errno != EINTR) return count;
  }
}

int64_t InputFile::ReadAt(size_t offset, void* target, size_t size) const {
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = pread(static_cast<int>(handle_), static_cast<char*>(target) + filled,
                                size - filled, static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) filled += count;
  }
  return static_cast<int64_t>(filled);
}

Bytes InputFile::Map() const {
  const auto size = static_cast<size_t>(info_.size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  if (start == MAP_FAILED) return {};
  return {{static_cast<const std::byte*>(start), [=](const void*) { munmap(start, size); }}, size};
}

}  // namespace strop
