#include "schema/os/side_file.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

namespace strop {
namespace {

namespace fs = std::filesystem;

// Paths here and below have no links left in them.
bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

bool IsBlobOfSnapshot(const fs::path& file, const fs::path& folder) {
  const fs::path blobs = file.parent_path();
  return blobs.filename() == "blobs" && IsWithin(folder, blobs.parent_path() / "snapshots");
}

// The blobs of a repository CACHE/NAME may in turn be links to CACHE/blobs/PREFIX/HASH.
bool IsSharedBlobOfSnapshot(const fs::path& file, const fs::path& folder) {
  const fs::path store = file.parent_path().parent_path();
  const fs::path cache = store.parent_path();
  if (store.filename() != "blobs" || !IsWithin(folder, cache)) return false;
  const fs::path repository = cache / *folder.lexically_relative(cache).begin();
  return IsWithin(folder, repository / "snapshots");
}

}  // namespace

absl::StatusOr<std::string> FindSideFile(const std::string& folder, absl::string_view name) {
  const auto outside = [&] { return Invalid(Quoted(name), " is outside the model's folder"); };
  if (name.empty() || name.find('\0') != absl::string_view::npos) {
    return Invalid(Quoted(name), " is not a file name");
  }
  const fs::path relative(name.begin(), name.end());
  if (relative.has_root_path() || std::ranges::count(relative, fs::path("..")) > 0)
    return outside();

  try {
    const fs::path base = fs::canonical(folder.empty() ? "." : folder);
    if (!IsWithin(fs::canonical(base / relative.parent_path()), base)) return outside();
    const fs::path file = fs::canonical(base / relative);
    if (!IsWithin(file, base) && !IsBlobOfSnapshot(file, base) &&
        !IsSharedBlobOfSnapshot(file, base)) {
      return outside();
    }
    // Opening a pipe would wait for ever.
    if (!fs::is_regular_file(file)) return Invalid(Quoted(name), " is not a regular file");
    return file.string();
  } catch (const fs::filesystem_error& error) {
    return Invalid("cannot open ", Quoted((folder / relative).string()), ": ",
                   error.code().message());
  }
}

}  // namespace strop
