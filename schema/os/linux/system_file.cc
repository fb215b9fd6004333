#include "schema/os/linux/system_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "absl/cleanup/cleanup.h"

namespace strop {

// Streams would swallow a failed allocation, and give half of the text.
std::string SystemFile(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  const absl::Cleanup closer = [file] { close(file); };
  std::array<char, 4096> piece;
  for (ssize_t size = 0; (size = read(file, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), size);
  }
  return text;
}

}  // namespace strop
