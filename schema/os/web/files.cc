// A WebAssembly module has no files: its models come as bytes.
#include "schema/os/file.h"
#include "schema/os/path.h"
#include "schema/os/side_file.h"

namespace strop {
namespace {

absl::Status NoFiles(absl::string_view path) {
  return Unsupported(Printable(path), ": cannot read: WebAssembly has no files");
}

}  // namespace

absl::string_view PathSeparators() { return "/"; }

absl::StatusOr<Bytes> MapFile(const std::string& path) { return NoFiles(path); }

absl::StatusOr<Bytes> ReadWholeFile(const std::string& path, StartCheck /*check*/,
                                    int /*threads*/) {
  return NoFiles(path);
}

bool IsReadOnlyFile(const std::string& /*path*/) { return false; }

absl::StatusOr<std::string> FindSideFile(const std::string& /*folder*/, absl::string_view name) {
  return NoFiles(name);
}

}  // namespace strop
