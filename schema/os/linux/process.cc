#include "schema/os/process.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include "schema/os/cores.h"
#include "schema/os/linux/settings.h"
#include "schema/os/linux/system_file.h"

namespace strop {
namespace {

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";
constexpr const char* kOwnCgroups = "/proc/self/cgroup";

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

int64_t Tighter(int64_t a, int64_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

// The number after `key`, in a file of keys and numbers.
int64_t NumberAfter(absl::string_view key, const std::string& text) {
  bool follows_key = false;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
    if (follows_key) return PositiveNumber(word);
    follows_key = word == key;
  }
  return 0;
}

int64_t MemoryOfFolder(const std::string& folder) {
  const int64_t version1 = PositiveNumber(SystemFile(folder + "/memory.limit_in_bytes"));
  if (version1 == 0) return PositiveNumber(SystemFile(folder + "/memory.max"));
  // The hierarchical limit also covers parent groups that a container cannot see.
  return Tighter(version1,
                 NumberAfter("hierarchical_memory_limit", SystemFile(folder + "/memory.stat")));
}

using FolderLimit = int64_t (*)(const std::string& folder);

int64_t TightestOnPath(std::string folder, const std::string& group, FolderLimit limit_of) {
  int64_t limit = limit_of(folder);
  for (const absl::string_view part : absl::StrSplit(group, '/', absl::SkipEmpty())) {
    absl::StrAppend(&folder, "/", part);
    limit = Tighter(limit, limit_of(folder));
  }
  return limit;
}

bool ListsController(absl::string_view list, absl::string_view controller) {
  return absl::StrContains(absl::StrCat(",", list, ","), absl::StrCat(",", controller, ","));
}

// Version 1 has a folder for each set of controllers, which need not be spelled as the kernel lists
// them: "cpu,cpuacct" may be mounted as that, as "cpuacct,cpu" or as "cpu".
std::vector<std::string> FoldersOfController(const std::string& root,
                                             absl::string_view controller) {
  std::vector<std::string> folders;
  if (DIR* listing = opendir(root.c_str())) {
    const absl::Cleanup closer = [listing] { closedir(listing); };
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing.
    while (const dirent* entry = readdir(listing)) {
      if (ListsController(entry->d_name, controller)) folders.push_back(root + "/" + entry->d_name);
    }
  }
  return folders;
}

int64_t CgroupLimit(const std::string& root, const std::string& groups,
                    absl::string_view controller, FolderLimit limit_of) {
  int64_t limit = 0;
  for (const absl::string_view line : absl::StrSplit(groups, '\n')) {
    // A number, the controllers (none in version 2), and the group.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::vector<std::string> folders;
    // Beside version 1, version 2 has a folder of its own.
    if (fields[1].empty()) folders = {root, root + "/unified"};
    if (ListsController(fields[1], controller)) folders = FoldersOfController(root, controller);
    for (const std::string& folder : folders) {
      limit = Tighter(limit, TightestOnPath(folder, fields[2], limit_of));
    }
  }
  return limit;
}

int CountWithinQuota(const CpuSet& cpus) {
  static const int kQuota = CgroupCpuQuota(kCgroupRoot, SystemFile(kOwnCgroups));
  return std::max(1, static_cast<int>(Tighter(static_cast<int64_t>(cpus.count()), kQuota)));
}

}  // namespace

int CgroupCpuQuota(const std::string& root, const std::string& groups) {
  return static_cast<int>(CgroupLimit(root, groups, "cpu", QuotaOfFolder));
}

int64_t CgroupMemoryLimit(const std::string& root, const std::string& groups) {
  return CgroupLimit(root, groups, "memory", MemoryOfFolder);
}

int UsableCpuCount() { return CountWithinQuota(AllowedCpus()); }

int DefaultThreadCount() { return CountWithinQuota(HostCores().FastAmong(AllowedCpus())); }

uint64_t UsableMemoryBytes() {
  static const int64_t kBytes = Tighter(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                                        CgroupMemoryLimit(kCgroupRoot, SystemFile(kOwnCgroups)));
  return kBytes;
}

MemoryUse ProcessMemoryUse() {
  const std::string status = SystemFile("/proc/self/status");
  return {.peak_resident_bytes = NumberAfter("VmHWM:", status) * 1024,
          .private_bytes = NumberAfter("RssAnon:", status) * 1024};
}

void ReturnFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace strop
