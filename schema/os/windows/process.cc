#include "schema/os/process.h"

#include <algorithm>

#include "schema/os/cores.h"
#include "schema/os/windows/win32.h"

// It needs Windows' own header first.
#include <psapi.h>

namespace strop {

int UsableCpuCount() { return std::max(1, static_cast<int>(AllowedCpus().count())); }

int DefaultThreadCount() { return UsableCpuCount(); }

// A job object is what Windows has for a cgroup.
uint64_t UsableMemoryBytes() {
  static const uint64_t kBytes = [] {
    MEMORYSTATUSEX machine{.dwLength = sizeof machine};
    GlobalMemoryStatusEx(&machine);
    uint64_t bytes = machine.ullTotalPhys;
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
    if (QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job,
                                  nullptr)) {
      const DWORD limits = job.BasicLimitInformation.LimitFlags;
      if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) bytes = std::min(bytes, job.JobMemoryLimit);
      if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) {
        bytes = std::min(bytes, job.ProcessMemoryLimit);
      }
    }
    return bytes;
  }();
  return kBytes;
}

MemoryUse ProcessMemoryUse() {
  PROCESS_MEMORY_COUNTERS use{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &use, sizeof use);
  // Windows counts what is resident and what is private, but not what is both.
  return {.peak_resident_bytes = static_cast<int64_t>(use.PeakWorkingSetSize),
          .private_bytes = static_cast<int64_t>(std::min(use.WorkingSetSize, use.PagefileUsage))};
}

// The heap gives large blocks back as they are freed.
void ReturnFreeMemory() {}

void OnFork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

}  // namespace strop
