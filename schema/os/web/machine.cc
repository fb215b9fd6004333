// A WebAssembly module has one thread, and can learn nothing of the machine under it.
#include <cstdio>

#include "schema/os/cores.h"
#include "schema/os/process.h"
#include "schema/os/processor.h"
#include "schema/os/standard_streams.h"
#include "schema/os/threads.h"

namespace strop {

int UsableCpuCount() { return 1; }
int DefaultThreadCount() { return 1; }
bool WereOtherThreadsEnded() { return false; }

std::string& TextOfThisThread() {
  static auto& text = *new std::string;
  return text;
}

// The package passes it on to the console.
void WriteErrorLine(const char* prefix, const char* text) {
  std::fprintf(stderr, "%s%s\n", prefix, text);
}

// The most that apps/web/CMakeLists.txt lets the memory grow to.
uint64_t UsableMemoryBytes() { return uint64_t{2} << 30; }

void ReturnFreeMemory() {}
void OnFork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

std::string ProcessorName() { return "WebAssembly"; }
CacheSizes ProcessorCaches(const std::string& /*root*/, int /*cpu*/) { return {}; }

const Cores& HostCores() {
  static const Cores kAlike;
  return kAlike;
}

}  // namespace strop
