#include "schema/os/process.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace strop {
namespace {

// Empty if there is no such file. Streams would swallow a failed allocation, and give half of it.
std::string SystemFile(const std::string& path) {
  std::string text;
  if (FILE* file = std::fopen(path.c_str(), "re")) {
    const absl::Cleanup closer = [file] { std::fclose(file); };
    for (int letter = 0; (letter = getc_unlocked(file)) != EOF;) text += static_cast<char>(letter);
  }
  return text;
}

// 0 for anything else, such as the ways to say "no limit": "max" in version 2, -1 in version 1.
int64_t PositiveNumber(absl::string_view word) {
  int64_t number = 0;
  return absl::SimpleAtoi(word, &number) && number > 0 ? number : 0;
}

int64_t QuotaOfFolder(const std::string& folder) {
  std::pair<std::string, std::string> words = absl::StrSplit(SystemFile(folder + "/cpu.max"), ' ');
  if (words.first.empty()) {
    words = {SystemFile(folder + "/cpu.cfs_quota_us"), SystemFile(folder + "/cpu.cfs_period_us")};
  }
  const int64_t period = PositiveNumber(words.second);
  return period > 0 ? (PositiveNumber(words.first) + period - 1) / period : 0;
}

int64_t MemoryOfFolder(const std::string& folder) {
  return std::max(PositiveNumber(SystemFile(folder + "/memory.max")),
                  PositiveNumber(SystemFile(folder + "/memory.limit_in_bytes")));
}

int64_t Tighter(int64_t a, int64_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

using FolderLimit = int64_t (*)(const std::string& folder);

int64_t TightestOnPath(std::string folder, const std::string& group, FolderLimit limit_of) {
  int64_t limit = limit_of(folder);
  for (const absl::string_view part : absl::StrSplit(group, '/', absl::SkipEmpty())) {
    absl::StrAppend(&folder, "/", part);
    limit = Tighter(limit, limit_of(folder));
  }
  return limit;
}

int64_t OwnCgroupLimit(absl::string_view controller, FolderLimit limit_of) {
  int64_t limit = 0;
  for (const absl::string_view line : absl::StrSplit(SystemFile("/proc/self/cgroup"), '\n')) {
    // A number, the controllers (none in version 2), and the group.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty() ||
        absl::StrContains("," + fields[1] + ",", absl::StrCat(",", controller, ","))) {
      limit = Tighter(limit, TightestOnPath("/sys/fs/cgroup/" + fields[1], fields[2], limit_of));
    }
  }
  return limit;
}

}  // namespace

int CgroupCpuQuota(const std::string& root, const std::string& group) {
  return static_cast<int>(TightestOnPath(root, group, QuotaOfFolder));
}

int64_t CgroupMemoryLimit(const std::string& root, const std::string& group) {
  return TightestOnPath(root, group, MemoryOfFolder);
}

int UsableCpuCount() {
  static const int64_t kQuota = OwnCgroupLimit("cpu", QuotaOfFolder);
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, static_cast<int>(Tighter(cpus, kQuota)));
}

uint64_t UsableMemoryBytes() {
  static const int64_t kBytes = Tighter(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                                        OwnCgroupLimit("memory", MemoryOfFolder));
  return kBytes;
}

MemoryUse ProcessMemoryUse() {
  const std::vector<std::string> words =
      absl::StrSplit(SystemFile("/proc/self/status"), absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  MemoryUse use;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "VmHWM:") use.peak_resident_bytes = PositiveNumber(words[i]) * 1024;
    if (words[i - 1] == "RssAnon:") use.private_bytes = PositiveNumber(words[i]) * 1024;
  }
  return use;
}

void ReturnFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void OnFork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace strop
