#pragma once

#include <cstdint>

namespace strop {

// How many threads can run at once, given the affinity mask and cgroup quotas. At least 1.
int UsableCpuCount();

// The same without little cores, for which the fast ones would wait at the end of every phase.
int DefaultThreadCount();

// The machine's memory, or the cgroup's limit if that is less.
uint64_t UsableMemoryBytes();

struct MemoryUse {
  int64_t peak_resident_bytes = 0;
  // Resident now and not backed by a file, so neither shared nor reclaimable.
  int64_t private_bytes = 0;
};
MemoryUse ProcessMemoryUse();

// Hands the heap's free pages back to the system. glibc would keep large freed blocks for good. It
// walks the whole process's heap, so it is for rare moments.
void ReturnFreeMemory();

// Registers calls around every later fork(). Any may be null.
void OnFork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace strop
