#include "schema/os/file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <limits>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"

#include "schema/os/native_file.h"
#include "schema/os/pages.h"
#include "schema/os/process.h"

namespace strop {
namespace {

absl::StatusOr<Bytes> ReadPipe(const InputFile& file, const std::string& path) {
  std::string content;
  std::array<char, 16384> chunk;
  while (true) {
    const int64_t count = file.Read(chunk.data(), chunk.size());
    if (count < 0) return SystemError("read", path);
    if (count == 0) break;
    content.append(chunk.data(), count);
  }
  return Bytes::OnHeap(content.size(), [&](std::byte* target) {
    content.copy(reinterpret_cast<char*>(target), content.size());
  });
}

// Reads a file into fresh pages, which costs more for the faults than for the copying. Each piece
// is copied while its cleared pages are still in the cache.
class PieceReader {
 public:
  PieceReader(const InputFile& file, size_t size) : file_(file), size_(size) {}

  void Read(std::byte* target, int threads) {
    // A thread takes a tenth of a millisecond to start, and more than a few only wait for memory.
    constexpr size_t kLeastBytesPerThread = 1 << 20;
    constexpr size_t kMostThreads = 4;
    size_t count = std::min(size_ / kLeastBytesPerThread, kMostThreads);
    if (count > 1) count = std::min<size_t>(count, threads > 0 ? threads : DefaultThreadCount());
    // Two threads that fault in one huge page would each clear one.
    const size_t piece = count > 1 && AreHugePagesQuick() ? kHugePageBytes : kSmallPieceBytes;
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

  void ReadAlone(std::byte* target) { ReadPieces(target, kSmallPieceBytes); }

  size_t filled() const { return filled_; }
  // A LastSystemError, or 0.
  int error() const { return error_; }

 private:
  static constexpr size_t kSmallPieceBytes = 256 << 10;

  void ReadPieces(std::byte* target, size_t piece) {
    for (size_t start = 0; error_ == 0 && (start = next_.fetch_add(piece)) < size_;) {
      const size_t size = std::min(piece, size_ - start);
      PrepareToWrite(target + start, size);
      if (const int64_t count = file_.ReadAt(start, target + start, size); count >= 0) {
        filled_ += count;
      } else {
        error_ = LastSystemError();
      }
    }
  }

  const InputFile& file_;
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

absl::StatusOr<Bytes> MapOpenFile(const InputFile& file, const std::string& path) {
  if (file.info().is_pipe) return ReadPipe(file, path);
  if (file.info().size == 0) return Bytes();
  STROP_RETURN_IF_ERROR(CheckAddressable(path, file.info().size));
  Bytes content = file.Map();
  if (content.size() == 0) return SystemError("map", path);
  return content;
}

absl::StatusOr<Bytes> ReadChecked(const std::string& path, StartCheck check,
                                  absl::FunctionRef<Bytes(PieceReader&, size_t size)> read) {
  constexpr int64_t kLargeFileBytes = 16 << 20;
  InputFile file;
  STROP_RETURN_IF_ERROR(file.Open(path));
  const InputFile::Info before = file.info();
  if (!before.is_regular) return MapOpenFile(file, path);
  STROP_RETURN_IF_ERROR(CheckAddressable(path, before.size));
  if (before.size >= kLargeFileBytes) {
    std::array<char, 16384> start{};
    if (file.ReadAt(0, start.data(), start.size()) < 0) return SystemError("read", path);
    if (check != nullptr) {
      STROP_RETURN_IF_ERROR(WithContext(check({start.data(), start.size()}), Printable(path)));
    }
    if (static_cast<uint64_t>(before.size) > UsableMemoryBytes()) {
      return absl::ResourceExhaustedError(
          absl::StrCat(Printable(path), ": its ", before.size,
                       " bytes are more than this process's memory; it can only be mapped"));
    }
  }

  // Not from a mapping, which would raise a signal if the file shrank meanwhile.
  const auto size = static_cast<size_t>(before.size);
  PieceReader reader(file, size);
  Bytes content = read(reader, size);
  if (reader.error() != 0) return SystemError("read", path, reader.error());
  if (!file.UpdateInfo()) return SystemError("read", path);
  if (reader.filled() != size || file.info() != before) {
    return absl::UnavailableError(
        absl::StrCat(Printable(path), ": cannot read: it was being written meanwhile"));
  }
  return content;
}

}  // namespace

absl::StatusOr<Bytes> MapFile(const std::string& path) {
  InputFile file;
  STROP_RETURN_IF_ERROR(file.Open(path));
  return MapOpenFile(file, path);
}

absl::StatusOr<Bytes> ReadWholeFile(const std::string& path, StartCheck check, int threads) {
  return ReadChecked(path, check, [&](PieceReader& reader, size_t size) {
    return Bytes::Paged(size, [&](std::byte* target) { reader.Read(target, threads); });
  });
}

absl::StatusOr<Bytes> ReadFileOntoHeap(const std::string& path, StartCheck check) {
  return ReadChecked(path, check, [](PieceReader& reader, size_t size) {
    return Bytes::OnHeap(size, [&](std::byte* target) { reader.ReadAlone(target); });
  });
}

absl::Status SystemError(absl::string_view action, const std::string& path, int error) {
  return {MeansAbsent(error) ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat(Printable(path), ": cannot ", action, ": ", SystemErrorText(error))};
}

// Includes the time, since a container gives each process the same PID as the one before.
std::string TemporaryName(int64_t process) {
  static std::atomic<int> serial = 0;
  return absl::StrCat(".strop-", process, "-", serial++, "-",
                      std::chrono::system_clock::now().time_since_epoch().count(), ".tmp");
}

}  // namespace strop
