// What the code for files in this folder shares with that of each system. No other layer needs it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "schema/support/bytes.h"
#include "schema/support/status.h"

namespace strop {

// Why this thread's last call to the system failed: errno, or what GetLastError returns.
int LastSystemError();
std::string SystemErrorText(int error);
// Whether the error says that there is no such file or folder.
bool MeansAbsent(int error);

// "PATH: cannot ACTION: CAUSE". The code is kNotFound if there is no such file.
absl::Status SystemError(absl::string_view action, const std::string& path,
                         int error = LastSystemError());

// A name that no file has, for one that the process of that number is writing.
std::string TemporaryName(int64_t process);

// Makes the path of something that exists absolute, with no link in it. Returns an error or 0.
int ResolveLinks(std::string& path);

struct FolderEntry {
  std::string name;
  // False for a link to one.
  bool is_folder = false;
};
// Appends the entries other than "." and "..", in any order. Returns an error or 0.
int ReadFolder(const std::string& folder, std::vector<FolderEntry>& entries);

// A file, pipe or device that is open for reading. After a failure, LastSystemError has the cause.
class InputFile {
 public:
  struct Info {
    bool operator==(const Info&) const = default;

    bool is_regular = false;
    bool is_pipe = false;
    int64_t size = 0;
    // When it was last written, in the system's own units.
    uint64_t time = 0;
  };

  InputFile() = default;
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  // Refuses a folder.
  absl::Status Open(const std::string& path);

  // As of Open or UpdateInfo.
  const Info& info() const { return info_; }
  bool UpdateInfo();

  // Returns how many bytes it has read, which is 0 only at the end, or -1.
  int64_t Read(void* target, size_t size) const;
  // The same, but it reads all `size` bytes if there are that many. Thread-safe.
  int64_t ReadAt(size_t offset, void* target, size_t size) const;
  // The whole of a file that is not empty, for as long as the bytes are held. Empty after a
  // failure.
  Bytes Map() const;

 private:
  // A file descriptor, or a HANDLE.
  intptr_t handle_ = -1;
  Info info_;
};

}  // namespace strop
