#include "schema/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <limits>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "schema/os/pages.h"
#include "schema/os/process.h"

namespace strop {
namespace {

absl::Status SystemError(absl::string_view action, const std::string& path, int error = errno) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat(Printable(path), ": cannot ", action, ": ",
                       std::generic_category().message(error))};
}

absl::StatusOr<Bytes> ReadPipe(int file, const std::string& path) {
  std::string content;
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t count = read(file, chunk.data(), chunk.size());
    if (count == 0) return Bytes::CopyOf(content.data(), content.size());
    if (count > 0) {
      content.append(chunk.data(), count);
    } else if (errno != EINTR) {
      return SystemError("read", path);
    }
  }
}

// Returns how many bytes there were, or -1.
int64_t ReadAt(int file, size_t offset, void* target, size_t size) {
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = pread(file, static_cast<char*>(target) + filled, size - filled,
                                static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) filled += count;
  }
  return static_cast<int64_t>(filled);
}

// Reads a file into fresh pages, which costs more for the faults than for the copying. Each piece
// is copied while its cleared pages are still in the cache.
class PieceReader {
 public:
  PieceReader(int file, size_t size) : file_(file), size_(size) {}

  void Read(std::byte* target, int threads) {
    // A thread takes a tenth of a millisecond to start, and more than a few only wait for memory.
    constexpr size_t kLeastBytesPerThread = 1 << 20;
    constexpr size_t kMostThreads = 4;
    size_t count = std::min(size_ / kLeastBytesPerThread, kMostThreads);
    if (count > 1) count = std::min<size_t>(count, threads > 0 ? threads : DefaultThreadCount());
    // Two threads that fault in one huge page would each clear one.
    const size_t piece = count > 1 && AreHugePagesQuick() ? kHugePageBytes : size_t{256} << 10;
    std::array<std::thread, kMostThreads> helpers;
    const absl::Cleanup joiner = [&] {
      for (std::thread& helper : helpers) {
        if (helper.joinable()) helper.join();
      }
    };
    try {
      for (size_t i = 1; i < count; ++i) {
        helpers[i] = std::thread([this, target, piece] { ReadPieces(target, piece); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
    }
    ReadPieces(target, piece);
  }

  size_t filled() const { return filled_; }
  // An errno, or 0.
  int error() const { return error_; }

 private:
  void ReadPieces(std::byte* target, size_t piece) {
    for (size_t start = 0; error_ == 0 && (start = next_.fetch_add(piece)) < size_;) {
      const size_t size = std::min(piece, size_ - start);
      PrepareToWrite(target + start, size);
      if (const int64_t count = ReadAt(file_, start, target + start, size); count >= 0) {
        filled_ += count;
      } else {
        error_ = errno;
      }
    }
  }

  int file_;
  size_t size_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> filled_ = 0;
  std::atomic<int> error_ = 0;
};

absl::Status CheckAddressable(const std::string& path, int64_t size) {
  if (size <= std::numeric_limits<ptrdiff_t>::max()) return absl::OkStatus();
  return Unsupported(Printable(path), ": its ", size,
                     " bytes are more than a 32-bit CPU can address");
}

// A read-only view of a writable file system, such as a container's volume, does not count. Nor
// does a network file system, which has no device and which its server can write.
bool IsReadOnlyFileSystem(dev_t device) {
  const std::string list = "/proc/self/mountinfo";
  const int file = open(list.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const absl::Cleanup closer = [file] { close(file); };
  const absl::StatusOr<Bytes> mounts = ReadPipe(file, list);
  if (!mounts.ok()) return false;
  const std::string number = absl::StrCat(major(device), ":", minor(device));
  for (const absl::string_view line : absl::StrSplit(mounts->view(), '\n')) {
    // The device is the third field. The last three are the type, the source and its own options.
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 6 || fields[2] != number) continue;
    const absl::string_view type = fields[fields.size() - 3];
    return (fields.back() == "ro" || absl::StartsWith(fields.back(), "ro,")) &&
           (major(device) != 0 || type == "ubifs" || type == "tmpfs");
  }
  return false;
}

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

// An O_TMPFILE file is given a name by linking to its entry in this folder.
constexpr const char* kOpenFiles = "/proc/self/fd/";

// Opens an O_TMPFILE file, which the system deletes if the process is killed. Negative where that
// is not supported, as on NFS.
int OpenUnnamedFile([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  if (access(kOpenFiles, X_OK) == 0) {
    return open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  }
#endif
  return -1;
}

bool NameFile(int file, const std::filesystem::path& name) {
  return linkat(AT_FDCWD, absl::StrCat(kOpenFiles, file).c_str(), AT_FDCWD, name.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

// Includes the time, since a container gives each process the same PID as the one before.
std::string TemporaryName() {
  static std::atomic<int> serial = 0;
  return absl::StrCat(".strop-", getpid(), "-", serial++, "-",
                      std::chrono::system_clock::now().time_since_epoch().count(), ".tmp");
}

}  // namespace

absl::StatusOr<Bytes> MapFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return SystemError("open", path);
  const absl::Cleanup closer = [file] { close(file); };

  struct stat info {};
  if (fstat(file, &info) != 0) return SystemError("open", path);
  if (S_ISDIR(info.st_mode)) return SystemError("open", path, EISDIR);
  if (S_ISFIFO(info.st_mode)) return ReadPipe(file, path);
  if (info.st_size == 0) return Bytes();
  STROP_RETURN_IF_ERROR(CheckAddressable(path, info.st_size));

  const auto size = static_cast<size_t>(info.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) return SystemError("map", path);
  return Bytes({static_cast<const std::byte*>(start), [=](const void*) { munmap(start, size); }},
               size);
}

absl::StatusOr<Bytes> ReadWholeFile(const std::string& path, StartCheck check, int threads) {
  constexpr int64_t kLargeFileBytes = 16 << 20;
  if (struct stat info{}; stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
    return MapFile(path);
  }
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return SystemError("open", path);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat before {};
  if (fstat(file, &before) != 0) return SystemError("open", path);
  STROP_RETURN_IF_ERROR(CheckAddressable(path, before.st_size));
  if (before.st_size >= kLargeFileBytes) {
    std::array<char, 16384> start{};
    if (ReadAt(file, 0, start.data(), start.size()) < 0) return SystemError("read", path);
    if (check != nullptr) {
      STROP_RETURN_IF_ERROR(WithContext(check({start.data(), start.size()}), Printable(path)));
    }
    if (static_cast<uint64_t>(before.st_size) > UsableMemoryBytes()) {
      return absl::ResourceExhaustedError(
          absl::StrCat(Printable(path), ": its ", before.st_size,
                       " bytes are more than this process's memory; it can only be mapped"));
    }
  }

  // Not from a mapping, which would raise a signal if the file shrank meanwhile.
  const auto size = static_cast<size_t>(before.st_size);
  PieceReader reader(file, size);
  Bytes content = Bytes::Paged(size, [&](std::byte* target) { reader.Read(target, threads); });
  if (reader.error() != 0) return SystemError("read", path, reader.error());
  struct stat after {};
  if (fstat(file, &after) != 0) return SystemError("read", path);
  if (reader.filled() != size || after.st_size != before.st_size ||
      after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec) {
    return absl::UnavailableError(
        absl::StrCat(Printable(path), ": cannot read: it was being written meanwhile"));
  }
  return content;
}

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

  const fs::path temporary = target.parent_path() / TemporaryName();
  int file = OpenUnnamedFile(target.parent_path() / ".");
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
  if (fsync(file) != 0 || (is_unnamed && !NameFile(file, temporary)) ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    return SystemError("write", path);
  }
  return absl::OkStatus();
}

}  // namespace strop
