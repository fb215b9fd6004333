#include "schema/os/cores.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include "schema/os/linux/settings.h"
#include "schema/os/linux/system_file.h"

namespace strop {
namespace {

constexpr size_t kMostCpus = CpuSet().size();

uint64_t CpuNumber(const std::string& root, size_t cpu, const char* file) {
  const std::string text =
      SystemFile(absl::StrCat(root, "/sys/devices/system/cpu/cpu", cpu, "/", file));
  return std::strtoull(text.c_str(), nullptr, 0);
}

// By CPU. The file lists only those that are online.
std::vector<CoreDesign> ListedDesigns(const std::string& root) {
  const std::string text = SystemFile(root + "/proc/cpuinfo");
  std::vector<CoreDesign> designs;
  size_t cpu = 0;
  uint16_t implementer = 0;
  for (size_t colon = 0; (colon = text.find(':', colon + 1)) != std::string::npos;) {
    const absl::string_view line = absl::string_view(text).substr(text.rfind('\n', colon) + 1);
    const auto number = std::strtoul(&text[colon + 1], nullptr, 0);
    if (absl::StartsWith(line, "processor")) cpu = number;
    if (absl::StartsWith(line, "CPU implementer")) implementer = static_cast<uint16_t>(number);
    if (absl::StartsWith(line, "CPU part") && cpu < kMostCpus) {
      designs.resize(std::max(designs.size(), cpu + 1));
      designs[cpu] = {implementer, static_cast<uint16_t>(number)};
    }
  }
  return designs;
}

// The slowest cluster by the number in `file`, if it has under `share` of the fastest's. Those in
// between count as fast, however far a prime core is ahead of them. No answer if the numbers are
// all equal, or a CPU that the process may use has none.
std::optional<CpuSet> SlowestCluster(const std::string& root, const CpuSet& allowed,
                                     const char* file, double share) {
  std::vector<double> speeds;
  double least = 0;
  double most = 0;
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) {
    const auto speed = static_cast<double>(CpuNumber(root, cpu, file));
    if (speed == 0 && allowed[cpu]) return std::nullopt;
    if (speed == 0 && (allowed >> cpu).none()) break;
    speeds.push_back(speed);
    if (speed > 0 && (least == 0 || speed < least)) least = speed;
    most = std::max(most, speed);
  }
  if (least == most) return std::nullopt;
  CpuSet slowest;
  for (size_t cpu = 0; cpu < speeds.size() && least < share * most; ++cpu) {
    slowest[cpu] = speeds[cpu] > 0 && speeds[cpu] < 1.1 * least;
  }
  return slowest;
}

// Of the core that this thread is on. The kernel emulates the instruction.
CoreDesign PresentDesign() {
  uint64_t midr = 0;
#if defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
#endif
  return CoreDesign::OfMidr(midr);
}

}  // namespace

Cores FindCores(const std::string& root, const CpuSet& allowed) {
  const std::vector<CoreDesign> designs = ListedDesigns(root);
  CpuSet listed;
  CpuSet in_order;
  bool are_alike = true;
  for (size_t cpu = 0; cpu < designs.size(); ++cpu) {
    if (!designs[cpu].is_known()) continue;
    const CoreKind kind = designs[cpu].kind();
    listed[cpu] = true;
    in_order[cpu] = kind == CoreKind::kInOrderNarrow || kind == CoreKind::kInOrder;
    are_alike &= designs[cpu] == designs.back();
  }
  // Old 32-bit kernels name one design for all, and some containers renumber the CPUs.
  const bool lists_all = (allowed & ~listed).none();

  Cores cores;
  if (lists_all && in_order.any() && in_order != listed) {
    cores.little = in_order;
  } else if (!lists_all || !are_alike) {
    // Capacity is the scheduler's measure of speed. Clocks understate the gap between designs.
    std::optional<CpuSet> slowest = SlowestCluster(root, allowed, "cpu_capacity", 0.67);
    if (!slowest) slowest = SlowestCluster(root, allowed, "cpufreq/cpuinfo_max_freq", 0.85);
    cores.little = slowest.value_or(CpuSet());
  }
  const CpuSet fast = cores.FastAmong(allowed);
  while (fast.any() && !fast[cores.first_fast]) ++cores.first_fast;
  if (lists_all && fast.any()) {
    cores.design = designs[cores.first_fast];
  } else if (listed.any() && are_alike && cores.little.none()) {
    cores.design = designs.back();
  } else {
    cores.design =
        CoreDesign::OfMidr(CpuNumber(root, cores.first_fast, "regs/identification/midr_el1"));
  }
  return cores;
}

const Cores& HostCores() {
  static const Cores kCores = [] {
    Cores cores;
#if defined(__aarch64__) || defined(__arm__)
    cores = FindCores("", AllowedCpus());
#endif
    if (!cores.design.is_known() && cores.little.none()) cores.design = PresentDesign();
    return cores;
  }();
  return kCores;
}

CpuSet AllowedCpus() {
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof mask, &mask) == 0;
  // It fails on a machine with more CPUs than a mask has.
  int64_t left = has_mask ? CPU_COUNT(&mask) : sysconf(_SC_NPROCESSORS_ONLN);
  CpuSet allowed;
  for (size_t cpu = 0; cpu < kMostCpus && left > 0; ++cpu) {
    if (has_mask && !CPU_ISSET(cpu, &mask)) continue;
    allowed[cpu] = true;
    --left;
  }
  return allowed;
}

}  // namespace strop
