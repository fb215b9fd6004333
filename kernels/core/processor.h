// What sets processors apart beyond the instruction sets of cpu.h.
#pragma once

namespace strop {

// SSE4.2 or NEON.
bool HasBaselineVectors();
// Arm's sdot.
bool HasArmDotProduct();
// Whether the CPU runs an AVX-512 instruction as two halves (double pumping), as Zen 4 does.
bool SplitsWidestVectors();

}  // namespace strop
