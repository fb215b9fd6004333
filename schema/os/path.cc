#include "schema/os/path.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace strop {

absl::string_view FileNameOf(absl::string_view path) {
  path.remove_prefix(RootLength(path));
  const size_t separator = path.find_last_of(PathSeparators());
  return separator == absl::string_view::npos ? path : path.substr(separator + 1);
}

std::string FolderOf(absl::string_view path) {
  const size_t name = path.size() - FileNameOf(path).size();
  return name == 0 ? "." : std::string(path.substr(0, std::max(name - 1, RootLength(path))));
}

std::vector<absl::string_view> PartsOf(absl::string_view path) {
  return absl::StrSplit(path, absl::ByAnyChar(PathSeparators()), absl::SkipEmpty());
}

std::string JoinPath(absl::string_view folder, absl::string_view name) {
  const bool needs_separator = !FileNameOf(folder).empty();
  return absl::StrCat(folder, PathSeparators().substr(0, needs_separator ? 1 : 0), name);
}

}  // namespace strop
