// Describes the CPU that this process runs on.
#include <array>
#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "kernels/core/target.h"

namespace strop {
namespace {

std::atomic<Features> allowed_features = feature::kAll;
std::atomic<bool> host_is_described = false;

#if defined(__x86_64__)
// Clang before 18 has no name for it in __builtin_cpu_supports.
bool HasAvxVnni() {
  std::array<unsigned, 4> registers{};
  auto& [a, b, c, d] = registers;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && a >= 1 &&
         __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
}

bool HasAmx() {
  // AMX-BF16, AMX-TILE and AMX-INT8.
  constexpr unsigned kWanted = 1U << 22 | 1U << 24 | 1U << 25;
  std::array<unsigned, 4> registers{};
  auto& [a, b, c, d] = registers;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (d & kWanted) == kWanted &&
         SystemOffersTileRegisters();
}
#endif

// An emulator or a hypervisor may hide any one feature, so each that the compiler may use is
// checked.
Features Detect() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("sse3") || !__builtin_cpu_supports("ssse3") ||
      !__builtin_cpu_supports("sse4.1") || !__builtin_cpu_supports("sse4.2") ||
      !__builtin_cpu_supports("popcnt")) {
    return 0;
  }
  Features features = feature::kSse4;
  if (!__builtin_cpu_supports("avx") || !__builtin_cpu_supports("avx2") ||
      !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return features;
  }
  features |= feature::kAvx2 | (HasAvxVnni() ? feature::kAvxVnni : 0);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512cd") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return features;
  }
  features |= feature::kAvx512;
  if (!__builtin_cpu_supports("avx512vnni")) return features;
  features |= feature::kAvx512Vnni;
  if (!__builtin_cpu_supports("avx512bf16")) return features;
  return features | feature::kAvx512Bf16 | (HasAmx() ? feature::kAmx : 0);
#elif defined(__aarch64__)
  const ArmFeatureSet arm = ArmFeatures();
  Features features = feature::kNeon;
  if (!arm.half_arithmetic) return features;
  features |= feature::kNeonFp16;
  if (!arm.dot_product) return features;
  features |= feature::kNeonDot;
  if (!arm.int8_matrices) return features;
  return features | feature::kNeonI8mm | (arm.bfloat16 ? feature::kNeonBf16 : 0);
#elif defined(__wasm__)
  // An engine without it refuses the whole module.
  return feature::kSimd128;
#else
  return ArmFeatures().neon ? feature::kNeon32 : 0;
#endif
}

Target DescribeHost() {
  host_is_described = true;
  Target host{.features = DetectedFeatures() & allowed_features,
              .core = HostCores().design.kind(),
              .caches = ProcessorCaches("", HostCores().first_fast),
              .is_host = true};
#if defined(__x86_64__)
  if (host.Has(feature::kAvx512) && __builtin_cpu_is("amdfam19h")) {
    host.core = CoreKind::kSplitsVectors;
  }
#endif
  return host;
}

}  // namespace

Features DetectedFeatures() {
  static const Features kDetected = Detect();
  return kDetected;
}

const Target& HostTarget() {
  static const Target kHost = DescribeHost();
  return kHost;
}

bool HasIncompleteAvx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && (DetectedFeatures() & feature::kAvx2) == 0;
#else
  return false;
#endif
}

absl::Status LimitHostFeatures(Features allowed, bool (*limit_libraries)(Features allowed)) {
  if (allowed == allowed_features) return absl::OkStatus();
  if (host_is_described || !limit_libraries(allowed)) {
    return absl::FailedPreconditionError(
        "the instruction set can be limited only once in a process, before its first model");
  }
  allowed_features = allowed;
  return absl::OkStatus();
}

}  // namespace strop
