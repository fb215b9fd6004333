#include "optimizer/tuning/cache_file.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "schema/os/file.h"
#include "schema/os/file_lock.h"
#include "schema/os/path.h"
#include "schema/support/log.h"

namespace strop {
namespace {

constexpr absl::string_view kCacheTitle = "strop tuning cache ";
constexpr int kCacheFormat = 1;

std::string LastLineFor(absl::string_view before) {
  return absl::StrFormat("end %08x\n",
                         crc32_z(0, reinterpret_cast<const Bytef*>(before.data()), before.size()));
}

std::string CacheText(const TuningResults& results) {
  std::string text = absl::StrCat(kCacheTitle, kCacheFormat, "\n");
  const auto print = [](std::string* line, const KernelTime& time) {
    absl::StrAppend(line, time.is_default ? "*" : "", time.kernel, "=", time.seconds);
  };
  for (const auto& [key, times] : results) {
    absl::StrAppend(&text, key.version, "\t", key.device, "\t", key.threads, "\t",
                    NameOf(key.weights), "\t", key.problem, "\t", absl::StrJoin(times, " ", print),
                    "\n");
  }
  return text + LastLineFor(text);
}

bool ParseCacheLine(absl::string_view line, TuningResults& results) {
  const std::vector<std::string> fields = absl::StrSplit(line, '\t');
  if (fields.size() != 6) return false;
  TuningKey key{.device = fields[1], .problem = fields[4]};
  constexpr std::array kPlaces = {WeightPlace::kCoreCache, WeightPlace::kSharedCache,
                                  WeightPlace::kMemory};
  const auto* place =
      std::ranges::find_if(kPlaces, [&](WeightPlace each) { return NameOf(each) == fields[3]; });
  if (place == kPlaces.end() || !absl::SimpleAtoi(fields[0], &key.version) ||
      !absl::SimpleAtoi(fields[2], &key.threads)) {
    return false;
  }
  key.weights = *place;
  std::vector<KernelTime>& times = results[key];
  for (absl::string_view item : absl::StrSplit(fields[5], ' ', absl::SkipEmpty())) {
    KernelTime& time = times.emplace_back();
    time.is_default = absl::ConsumePrefix(&item, "*");
    const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
    time.kernel = parts.first;
    if (!absl::SimpleAtod(parts.second, &time.seconds) || !std::isfinite(time.seconds) ||
        time.seconds < 0) {
      return false;
    }
  }
  return true;
}

// Invalid if damaged, Unsupported if of a later format.
absl::StatusOr<TuningResults> ParseCacheFile(const std::string& path) {
  STROP_ASSIGN_OR_RETURN(const Bytes file, ReadWholeFile(path));
  absl::string_view text = file.view();
  TuningResults results;
  if (text.empty()) return results;
  const auto damaged = [&](const auto&... cause) {
    return Invalid(Printable(path), ": the tuning cache is damaged: ", cause...);
  };
  absl::string_view title = text.substr(0, text.find('\n'));
  int format = 0;
  if (!absl::ConsumePrefix(&title, kCacheTitle) || !absl::SimpleAtoi(title, &format) ||
      format < 1) {
    return damaged("it does not begin as one");
  }
  if (format > kCacheFormat) {
    return Unsupported(Printable(path), ": the tuning cache has format ", format,
                       ", and this release reads up to ", kCacheFormat);
  }
  const absl::string_view body =
      text.substr(0, text.size() - std::min(text.size(), LastLineFor("").size()));
  if (text.substr(body.size()) != LastLineFor(body)) {
    return damaged(absl::EndsWith(text, "\r\n") ? "its line ends were converted to CRLF"
                                                : "its checksum is wrong, as after any edit");
  }
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(body, '\n', absl::SkipEmpty())) {
    if (++number > 1 && !ParseCacheLine(line, results)) return damaged("line ", number);
  }
  return results;
}

}  // namespace

TuningResults ReadTuningCache(const std::string& path) {
  absl::StatusOr<TuningResults> results = ParseCacheFile(path);
  if (results.ok()) return *std::move(results);
  Warn(absl::StrCat(results.status().message(), "; going on without its tuning results"));
  return {};
}

absl::Status AddToTuningCache(const std::string& path, const TuningResults& results) {
  const PathInfo::Kind kind = InfoOf(path).kind;
  if (kind == PathInfo::kFolder || kind == PathInfo::kOther) {
    return Invalid(Printable(path), ": a tuning cache must be a regular file");
  }
  // Lock a separate file: the cache is replaced by a rename, so a lock on it would exclude nobody.
  return WithFileLock(path + ".lock", [&]() -> absl::Status {
    absl::StatusOr<TuningResults> known = ParseCacheFile(path);
    if (absl::IsInvalidArgument(known.status())) {
      if (!RenameFile(path, path + ".damaged")) return known.status();
      Warn(absl::StrCat(known.status().message(), "; it is kept as ", Printable(path), ".damaged"));
    } else if (!known.ok() && !absl::IsNotFound(known.status())) {
      return known.status();
    }
    TuningResults merged = results;
    if (known.ok()) merged.merge(*known);
    std::erase_if(merged, [](const auto& entry) { return entry.first.version < kTuningVersion; });
    return WriteFileAtomically(path, [&](ByteSink write) { return write(CacheText(merged)); });
  });
}

}  // namespace strop
