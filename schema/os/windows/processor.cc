#include "schema/os/processor.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

#include "schema/os/windows/win32.h"

namespace strop {

std::string ProcessorName() {
  std::array<wchar_t, 128> name{};
  DWORD size = sizeof name;
  if (RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(),
                   &size) != ERROR_SUCCESS) {
    return "unknown processor";
  }
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return absl::StrCat(absl::StripAsciiWhitespace(ToUtf8(name.data())), " (family ",
                      system.wProcessorLevel, ", model ", system.wProcessorRevision >> 8, ")");
}

CacheSizes ProcessorCaches(const std::string& /*root*/, int cpu) {
  using Part = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
  DWORD size = 0;
  GetLogicalProcessorInformation(nullptr, &size);
  std::vector<Part> parts(size / sizeof(Part));
  CacheSizes sizes;
  if (!GetLogicalProcessorInformation(parts.data(), &size)) return sizes;
  for (const Part& part : parts) {
    if (part.Relationship != RelationCache || (part.ProcessorMask >> cpu & 1) == 0) continue;
    if (part.Cache.Level == 2) sizes.core_bytes = part.Cache.Size;
    if (part.Cache.Level == 3) sizes.shared_bytes = part.Cache.Size;
  }
  sizes.shared_bytes = std::max(sizes.shared_bytes, sizes.core_bytes);
  return sizes;
}

// Only oneDNN would use them.
bool SystemOffersTileRegisters() { return false; }

ArmFeatureSet ArmFeatures() { return {}; }

}  // namespace strop
