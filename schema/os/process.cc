#include "schema/os/process.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

namespace strop {
namespace {

int QuotaOfFolder(const std::filesystem::path& folder) {
  // "No limit" is spelled "max" in version 2, which reads as 0, and -1 in version 1.
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream version2(folder / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : 0;
}

int Tighter(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

int OwnCgroupQuota() {
  int quota = 0;
  std::ifstream groups("/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty() || ("," + controllers + ",").find(",cpu,") != std::string::npos) {
      quota = Tighter(quota, CgroupCpuQuota("/sys/fs/cgroup/" + controllers, group));
    }
  }
  return quota;
}

}  // namespace

int CgroupCpuQuota(const std::string& root, const std::string& group) {
  std::filesystem::path folder = root;
  int quota = QuotaOfFolder(folder);
  for (const auto& part : std::filesystem::path(group).relative_path()) {
    folder /= part;
    quota = Tighter(quota, QuotaOfFolder(folder));
  }
  return quota;
}

int UsableCpuCount() {
  static const int kQuota = OwnCgroupQuota();
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, Tighter(cpus, kQuota));
}

MemoryUse ProcessMemoryUse() {
  MemoryUse use;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    int64_t* field = word == "VmHWM:"     ? &use.peak_resident_bytes
                     : word == "RssAnon:" ? &use.private_bytes
                                          : nullptr;
    if (field != nullptr && status >> *field) *field *= 1024;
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
