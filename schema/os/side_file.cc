#include "schema/os/side_file.h"

#include <algorithm>
#include <vector>

#include "absl/types/span.h"

#include "schema/os/native_file.h"
#include "schema/os/path.h"

namespace strop {
namespace {

// Of a path that has no links left in it.
using Parts = absl::Span<const absl::string_view>;

bool IsWithin(Parts path, Parts folder) { return path.subspan(0, folder.size()) == folder; }

// Whether `file` is REPOSITORY/blobs/HASH, and `folder` is within REPOSITORY/snapshots.
bool IsBlobOfSnapshot(Parts file, Parts folder) {
  if (file.size() < 2) return false;
  const size_t depth = file.size() - 2;
  return file[depth] == "blobs" && IsWithin(folder, file.first(depth)) && folder.size() > depth &&
         folder[depth] == "snapshots";
}

// The blobs of a repository CACHE/NAME may in turn be links to CACHE/blobs/PREFIX/HASH.
bool IsSharedBlobOfSnapshot(Parts file, Parts folder) {
  if (file.size() < 3) return false;
  const size_t depth = file.size() - 3;
  return file[depth] == "blobs" && IsWithin(folder, file.first(depth)) &&
         folder.size() > depth + 1 && folder[depth + 1] == "snapshots";
}

}  // namespace

absl::StatusOr<std::string> FindSideFile(const std::string& folder, absl::string_view name) {
  const auto outside = [&] { return Invalid(Quoted(name), " is outside the model's folder"); };
  if (name.empty() || name.find('\0') != absl::string_view::npos) {
    return Invalid(Quoted(name), " is not a file name");
  }
  const std::vector<absl::string_view> steps = PartsOf(name);
  if (RootLength(name) > 0 || std::ranges::count(steps, "..") > 0) return outside();

  const auto unreachable = [&](int error) {
    return Invalid("cannot open ", Quoted(JoinPath(folder, name)), ": ", SystemErrorText(error));
  };
  std::string base = folder.empty() ? "." : folder;
  if (const int error = ResolveLinks(base)) return unreachable(error);
  const std::vector<absl::string_view> base_parts = PartsOf(base);
  std::string file = base;
  for (const absl::string_view step : steps) {
    if (!IsWithin(PartsOf(file), base_parts)) return outside();
    if (step == ".") continue;
    file = JoinPath(file, step);
    if (const int error = ResolveLinks(file)) return unreachable(error);
  }
  const std::vector<absl::string_view> parts = PartsOf(file);
  if (!IsWithin(parts, base_parts) && !IsBlobOfSnapshot(parts, base_parts) &&
      !IsSharedBlobOfSnapshot(parts, base_parts)) {
    return outside();
  }
  // Opening a pipe would wait for ever.
  if (InfoOf(file).kind != PathInfo::kRegular) {
    return Invalid(Quoted(name), " is not a regular file");
  }
  return file;
}

}  // namespace strop
