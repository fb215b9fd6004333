// The library's two exports, and the table of functions that the first leads to.
//
// Entries that use no argument are declared without any. On every ABI that Strop runs on the caller
// cleans up, so they can be called with some.
#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "apps/drop_in/onnxruntime/boundary.h"
#include "apps/drop_in/onnxruntime/entries.h"

namespace strop::ort {
namespace {

using Entry = void (*)();

// Room for a client that asks for a version that is served, and then calls a later one's entries.
constexpr size_t kTableSize = 512;
using Table = std::array<Entry, kTableSize>;

template <typename Function>
Entry AsEntry(Function* function) {
  return reinterpret_cast<Entry>(function);
}

OrtStatus* Succeed() noexcept { return nullptr; }

// 64 bits, for the widest result on a 32-bit CPU.
uint64_t GiveNothing() noexcept { return 0; }

template <OrtErrorCode kCode, EntryName kName>
OrtStatus* Missing() noexcept {
  return StatusOfMissing(kCode, kName.text);
}

template <size_t kPosition>
OrtStatus* MissingAt() noexcept {
  char number[8];
  std::snprintf(number, sizeof number, "%zu", kPosition);
  return StatusOfMissing(OrtErrorCode::kNotImplemented, number);
}

// Static, since such a table also has Release functions, whose callers expect no status.
template <EntryName kName>
OrtStatus* MissingFromOtherTable() noexcept {
  static OrtStatus* const status = [] {
    OrtStatus* made = StatusOfMissing(OrtErrorCode::kNotImplemented, kName.text);
    made->is_static = true;
    return made;
  }();
  return status;
}

// Not null, because the C# binding reads such a table as it starts.
template <EntryName kName>
const Table* OtherTable() noexcept {
  static const Table table = [] {
    Table entries;
    entries.fill(AsEntry(MissingFromOtherTable<kName>));
    return entries;
  }();
  return &table;
}

Table MakeTable() {
#define CHECKED(name) AsEntry(Checked<#name, name>::Call),
#define DIRECT(name) AsEntry(name),
#define RELEASES(type) AsEntry(Release<Ort##type>),
#define IGNORED(name) AsEntry(Succeed),
#define MISSING(name) AsEntry(Missing<OrtErrorCode::kNotImplemented, #name>),
#define NO_PROVIDER(name) AsEntry(Missing<OrtErrorCode::kFail, #name>),
#define EMPTY(name) AsEntry(GiveNothing),
#define OTHER_TABLE(name) AsEntry(OtherTable<#name>),
  const Entry listed[] = {
#include "apps/drop_in/onnxruntime/entries.def"
  };
  constexpr size_t kListed = sizeof listed / sizeof(Entry);
  Table table;
  std::ranges::copy(listed, table.begin());
  [&]<size_t... kOffsets>(std::index_sequence<kOffsets...>) {
    ((table[kListed + kOffsets] = AsEntry(MissingAt<kListed + kOffsets>)), ...);
  }
  (std::make_index_sequence<kTableSize - kListed>());
  return table;
}

const Table* GetApi(uint32_t version) noexcept {
  static const Table table = MakeTable();
  if (version >= 1 && version <= kApiVersion) return &table;
  std::fprintf(stderr, "strop: ONNX Runtime's API version %u is not one of 1 to %u\n", version,
               kApiVersion);
  return nullptr;
}

const char* GetVersionString() noexcept { return kVersion; }

struct ApiBase {
  decltype(&GetApi) get_api = GetApi;
  decltype(&GetVersionString) get_version_string = GetVersionString;
};
constexpr ApiBase kApiBase;

}  // namespace
}  // namespace strop::ort

extern "C" {

[[gnu::visibility("default")]] const void* OrtGetApiBase() { return &strop::ort::kApiBase; }

// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::visibility("default")]] void* OrtSessionOptionsAppendExecutionProvider_CPU(
    void* /*options*/, int /*uses_arena*/) {
  return nullptr;
}

}  // extern "C"
