#include "schema/os/path.h"

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <system_error>

#include "schema/os/native_file.h"

namespace strop {

absl::string_view PathSeparators() { return "/"; }

size_t RootLength(absl::string_view path) { return !path.empty() && path[0] == '/' ? 1 : 0; }

PathInfo InfoOf(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) return {};
  if (S_ISREG(info.st_mode)) return {PathInfo::kRegular, static_cast<uint64_t>(info.st_size)};
  return {S_ISDIR(info.st_mode) ? PathInfo::kFolder : PathInfo::kOther};
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

bool IsSamePlace(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (IsSameFile(a, b)) return true;
  std::error_code error;
  const fs::path whole = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && whole == fs::weakly_canonical(fs::absolute(b, error), error);
}

bool RenameFile(const std::string& source, const std::string& target) {
  return std::rename(source.c_str(), target.c_str()) == 0;
}

int ResolveLinks(std::string& path) {
  std::error_code error;
  path = std::filesystem::canonical(path, error);
  return error.value();
}

}  // namespace strop
