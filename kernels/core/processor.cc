#include "kernels/core/processor.h"

#include "kernels/core/cpu_class.h"
#include "schema/os/processor.h"

namespace strop {

bool HasBaselineVectors() {
#if defined(__x86_64__)
  // All that -msse4.2 lets the compiler use.
  return __builtin_cpu_supports("sse3") && __builtin_cpu_supports("ssse3") &&
         __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("sse4.2") &&
         __builtin_cpu_supports("popcnt");
#else
  return ArmFeatures().neon;
#endif
}

bool HasArmDotProduct() { return ArmFeatures().dot_product; }

bool SplitsWidestVectors() {
  if (const AssumedCpu* cpu = CpuScope::Assumed()) return cpu->splits_vectors;
#if defined(__x86_64__)
  return ActiveIsa() >= Isa::kAvx512 && __builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

}  // namespace strop
