// Tells the fast cores of a big.LITTLE processor from the little ones.
#pragma once

#include <bitset>
#include <cstdint>

namespace strop {

// By the system's numbers, as many as an affinity mask has.
using CpuSet = std::bitset<1024>;

// What sets cores with the same features apart.
enum class CoreKind : uint8_t {
  // Nothing is known but the features.
  kUsual,
  // It runs an AVX-512 instruction as two halves (double pumping), as Zen 4 does.
  kSplitsVectors,
  // Arm's in-order cores, which are the little ones: those that take several cycles for a 128-bit
  // multiply-add (Cortex-A7), and those that take one (A53).
  kInOrderNarrow,
  kInOrder,
  // Arm's out-of-order cores, by their 128-bit multiply-adds a cycle: A72, A76 and X1.
  kOnePipe,
  kTwoPipes,
  kFourPipes,
};

// Who designed an Arm core, and its part number, as in its MIDR register. Both 0 if unknown.
struct CoreDesign {
  static CoreDesign OfMidr(uint64_t midr) {
    return {static_cast<uint16_t>(midr >> 24 & 0xFF), static_cast<uint16_t>(midr >> 4 & 0xFFF)};
  }
  bool is_known() const { return implementer != 0; }
  CoreKind kind() const;
  bool operator==(const CoreDesign&) const = default;

  uint16_t implementer = 0;
  uint16_t part = 0;
};

struct Cores {
  // Those of `allowed` that are not little, or all of them if that leaves none.
  CpuSet FastAmong(const CpuSet& allowed) const;

  // Of the whole machine. Empty if its cores are alike, or differ only in their clocks.
  CpuSet little;
  // The first fast one that the process may use, which stands for them all.
  int first_fast = 0;
  CoreDesign design;
};

// This machine's, found at the first call. Only on Arm are cores told apart.
const Cores& HostCores();

// The calling thread's affinity mask.
CpuSet AllowedCpus();

}  // namespace strop
