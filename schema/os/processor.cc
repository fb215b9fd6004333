#include "schema/os/processor.h"

#include <sys/auxv.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace strop {

std::string ProcessorName() {
  std::map<std::string, std::string> first_core;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 1));
    first_core.emplace(absl::StripAsciiWhitespace(parts.first),
                       absl::StripAsciiWhitespace(parts.second));
  }
  if (first_core.contains("CPU part")) {
    return absl::StrCat("Arm (implementer ", first_core["CPU implementer"], ", part ",
                        first_core["CPU part"], ")");
  }
  if (!first_core.contains("model name")) return "unknown processor";
  return absl::StrCat(first_core["model name"], " (family ", first_core["cpu family"], ", model ",
                      first_core["model"], ")");
}

const CacheSizes& ProcessorCaches() {
  static const CacheSizes kSizes = [] {
    CacheSizes sizes{.core_bytes = 512 << 10};
    for (int index = 0;; ++index) {
      const std::string folder = absl::StrCat("/sys/devices/system/cpu/cpu0/cache/index", index);
      int level = 0;
      size_t kilobytes = 0;
      if (!(std::ifstream(folder + "/level") >> level)) break;
      if (level < 2 || !(std::ifstream(folder + "/size") >> kilobytes)) continue;
      (level == 2 ? sizes.core_bytes : sizes.shared_bytes) = kilobytes << 10;
    }
    sizes.shared_bytes = std::max(sizes.shared_bytes, sizes.core_bytes);
    return sizes;
  }();
  return kSizes;
}

ArmFeatureSet ArmFeatures() {
#if defined(__aarch64__)
  constexpr auto kWanted = HWCAP_ASIMDDP | HWCAP_ASIMDRDM | HWCAP_ATOMICS | HWCAP_CRC32;
  return {.neon = true, .dot_product = (getauxval(AT_HWCAP) & kWanted) == kWanted};
#elif defined(__arm__)
  constexpr auto kWanted = HWCAP_ARM_NEON | HWCAP_ARM_VFPv4;
  return {.neon = (getauxval(AT_HWCAP) & kWanted) == kWanted};
#else
  return {};
#endif
}

}  // namespace strop
