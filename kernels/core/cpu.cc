#include "kernels/core/cpu.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "absl/strings/str_join.h"

#include "kernels/core/cpu_class.h"
#include "kernels/core/processor.h"

namespace strop {
namespace {

// In the order of Isa.
constexpr std::array<absl::string_view, 6> kIsaNames = {"baseline",    "avx2",        "avx512",
                                                        "avx512_vnni", "avx512_bf16", "all"};

std::atomic<Isa> isa_limit = Isa::kAll;
std::atomic<bool> isa_in_use = false;

// Each level needs every feature that microkernels/per_isa/CMakeLists.txt enables for it. An
// emulator or a hypervisor may hide any one of them.
Isa DetectIsa() {
#if defined(__x86_64__)
  if (!HasBaselineVectors() || !__builtin_cpu_supports("avx") || !__builtin_cpu_supports("avx2") ||
      !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return Isa::kBaseline;
  }
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Isa::kAvx2;
  }
  if (!__builtin_cpu_supports("avx512vnni")) return Isa::kAvx512;
  return __builtin_cpu_supports("avx512bf16") ? Isa::kAvx512Bf16 : Isa::kAvx512Vnni;
#else
  return Isa::kBaseline;
#endif
}

}  // namespace

absl::string_view NameOf(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

std::vector<std::string> IsaNames() { return {kIsaNames.begin(), kIsaNames.end()}; }

absl::StatusOr<Isa> ParseIsa(absl::string_view name) {
  const auto* found = std::find(kIsaNames.begin(), kIsaNames.end(), name);
  if (found == kIsaNames.end()) {
    return Invalid("the instruction set ", Quoted(name), " is not one of ",
                   absl::StrJoin(kIsaNames, ", "));
  }
  return static_cast<Isa>(found - kIsaNames.begin());
}

Isa ActiveIsa() {
  if (const CpuClass* foreign = CpuScope::Foreign()) return foreign->isa;
  static const Isa kDetected = DetectIsa();
  isa_in_use = true;
  return std::min(kDetected, isa_limit.load());
}

bool HasIncompleteAvx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && DetectIsa() == Isa::kBaseline;
#else
  return false;
#endif
}

absl::Status SetIsaLimit(Isa most, bool (*limit_libraries)(Isa most)) {
  if (most == isa_limit) return absl::OkStatus();
  if (isa_in_use || !limit_libraries(most)) {
    return absl::FailedPreconditionError(
        "the instruction set can be limited only once in a process, before its first model");
  }
  isa_limit = most;
  return absl::OkStatus();
}

}  // namespace strop
