#include "schema/os/processor.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include "schema/os/cores.h"
#include "schema/os/linux/system_file.h"

namespace strop {

std::string ProcessorName() {
  if (const CoreDesign design = HostCores().design; design.is_known()) {
    return absl::StrCat("Arm (implementer 0x", absl::Hex(design.implementer, absl::kZeroPad2),
                        ", part 0x", absl::Hex(design.part, absl::kZeroPad3), ")");
  }
  std::map<std::string, std::string> first_core;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 1));
    first_core.emplace(absl::StripAsciiWhitespace(parts.first),
                       absl::StripAsciiWhitespace(parts.second));
  }
  if (!first_core.contains("model name")) return "unknown processor";
  return absl::StrCat(first_core["model name"], " (family ", first_core["cpu family"], ", model ",
                      first_core["model"], ")");
}

CacheSizes ProcessorCaches(const std::string& root, int cpu) {
  CacheSizes sizes;
  // Every model asks at its start, so the first two, which are the L1 caches, are not opened.
  for (int index = 2;; ++index) {
    const std::string text = SystemFile(
        absl::StrCat(root, "/sys/devices/system/cpu/cpu", cpu, "/cache/index", index, "/size"));
    const size_t kilobytes = std::strtoul(text.c_str(), nullptr, 10);
    if (kilobytes == 0) break;
    (index == 2 ? sizes.core_bytes : sizes.shared_bytes) = kilobytes << 10;
  }
  sizes.shared_bytes = std::max(sizes.shared_bytes, sizes.core_bytes);
  return sizes;
}

bool SystemOffersTileRegisters() {
#if defined(__x86_64__)
  // ARCH_GET_XCOMP_SUPP and XFEATURE_XTILEDATA, which headers before Linux 5.16 lack.
  constexpr int kGetSupportedState = 0x1021;
  constexpr uint64_t kTileData = 1 << 18;
  uint64_t supported = 0;
  return syscall(SYS_arch_prctl, kGetSupportedState, &supported) == 0 &&
         (supported & kTileData) != 0;
#else
  return false;
#endif
}

ArmFeatureSet ArmFeatures() {
#if defined(__aarch64__)
  constexpr auto kHalves =
      HWCAP_FPHP | HWCAP_ASIMDHP | HWCAP_ASIMDRDM | HWCAP_ATOMICS | HWCAP_CRC32;
  const auto first = getauxval(AT_HWCAP);
  const auto second = getauxval(AT_HWCAP2);
  return {.neon = true,
          .half_arithmetic = (first & kHalves) == kHalves,
          .dot_product = (first & HWCAP_ASIMDDP) != 0,
          .int8_matrices = (second & HWCAP2_I8MM) != 0,
          .bfloat16 = (second & HWCAP2_BF16) != 0};
#elif defined(__arm__)
  constexpr auto kWanted = HWCAP_ARM_NEON | HWCAP_ARM_VFPv4;
  return {.neon = (getauxval(AT_HWCAP) & kWanted) == kWanted};
#else
  return {};
#endif
}

}  // namespace strop
