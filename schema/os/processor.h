// What only the operating system can tell about the processor.
#pragma once

#include <cstddef>
#include <string>

namespace strop {

// For people, and to tell one design from another: "AMD EPYC (family 25, model 17)". Of the fast
// cores, if there are little ones too.
std::string ProcessorName();

// The defaults are modest guesses.
struct CacheSizes {
  // The L2 cache, which most designs give each core.
  size_t core_bytes = 512 << 10;
  // The last-level cache.
  size_t shared_bytes = 512 << 10;
};

// Of one CPU, as far as `root`/sys tells.
CacheSizes ProcessorCaches(const std::string& root, int cpu);

// Whether the system can let this process use AMX's registers. It does not ask for the permission,
// which enlarges the process's signal frames: oneDNN does when it first runs.
bool SystemOffersTileRegisters();

struct ArmFeatureSet {
  // With fused multiply-add.
  bool neon = false;
  // With the rest of Armv8.2, which compilers ask for along with it.
  bool half_arithmetic = false;
  bool dot_product = false;
  bool int8_matrices = false;
  bool bfloat16 = false;
};

// None on other processors.
ArmFeatureSet ArmFeatures();

}  // namespace strop
