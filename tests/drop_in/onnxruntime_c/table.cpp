// Prints a line for each entry in "known.def", which is the part of Strop's list that the real
// header has: its position there, the real signature and, if it is implemented, Strop's.
#include <cxxabi.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <cstdlib>
#include <typeinfo>

#include "apps/drop_in/onnxruntime/boundary.h"
#include "apps/drop_in/onnxruntime/entries.h"

namespace own = strop::ort;

#define SAME_MEMBER(type, real, ours) \
  static_assert(offsetof(type, real) == offsetof(own::type, ours));
SAME_MEMBER(OrtAllocator, Alloc, alloc)
SAME_MEMBER(OrtAllocator, Free, free)
SAME_MEMBER(OrtAllocator, Info, info)
SAME_MEMBER(OrtAllocator, Reserve, reserve)
SAME_MEMBER(OrtAllocator, GetStats, get_stats)
SAME_MEMBER(OrtAllocator, AllocOnStream, alloc_on_stream)
SAME_MEMBER(OrtEnvCreationOptions, logging_severity_level, level)
SAME_MEMBER(OrtEnvCreationOptions, log_id, log_id)
SAME_MEMBER(OrtEnvCreationOptions, custom_logging_function, log)
SAME_MEMBER(OrtEnvCreationOptions, custom_logging_param, log_context)
SAME_MEMBER(OrtEnvCreationOptions, threading_options, threading)

static void PrintType(const std::type_info& type) {
  char* name = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
  std::printf("|%s", name);
  std::free(name);
}

static void PrintEntry(size_t offset, const std::type_info& real, const std::type_info& ours) {
  std::printf("%zu", offset / sizeof(void*));
  PrintType(real);
  PrintType(ours);
  std::printf("\n");
}

#define ENTRY(name, ours) \
  PrintEntry(offsetof(OrtApi, name), typeid(decltype(OrtApi::name)), typeid(ours));
#define CHECKED(name) ENTRY(name, decltype(&own::Checked<#name, own::name>::Call))
#define DIRECT(name) ENTRY(name, decltype(&own::name))
#define RELEASES(type) ENTRY(Release##type, decltype(&own::Release<own::Ort##type>))
#define IGNORED(name) ENTRY(name, void)
#define MISSING(name) ENTRY(name, void)
#define NO_PROVIDER(name) ENTRY(name, void)
#define EMPTY(name) ENTRY(name, void)
#define OTHER_TABLE(name) ENTRY(name, void)

int main() {
#include "known.def"
  std::printf("%zu\n", sizeof(OrtApi) / sizeof(void*));
}
