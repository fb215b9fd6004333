#include "schema/os/cores.h"

#include <algorithm>

#include "schema/os/windows/win32.h"

namespace strop {

const Cores& HostCores() {
  static const Cores kCores;
  return kCores;
}

CpuSet AllowedCpus() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own != 0) return {own};
  // A mask has 64 bits, and there is none for a process that runs on more CPUs than that.
  const size_t count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return CpuSet().set() >> (CpuSet().size() - std::min(count, CpuSet().size()));
}

}  // namespace strop
