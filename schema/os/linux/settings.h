// What Linux's files under /proc and /sys mean. Tests give these functions files of their own.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

#include "schema/os/cores.h"

namespace strop {

// Reads `root`/proc/cpuinfo, and `root`/sys only if the designs named there leave a doubt.
Cores FindCores(const std::string& root, const CpuSet& allowed);

// The tightest CPU quota, rounded up, on a process's groups and their parents. `groups` is the text
// of /proc/self/cgroup, and `root` is /sys/fs/cgroup, of version 1, 2 or both. 0 if there is none.
int CgroupCpuQuota(const std::string& root, const std::string& groups);

// As CgroupCpuQuota, in bytes.
int64_t CgroupMemoryLimit(const std::string& root, const std::string& groups);

// From the text of two settings: `transparent_hugepage/enabled`, and the smallest order of the free
// blocks that are reported to a host.
bool AreHugePagesQuick(absl::string_view mode, absl::string_view reporting_order);

}  // namespace strop
