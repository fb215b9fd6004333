// What sets processors apart beyond the instruction sets of cpu.h.
#pragma once

namespace strop {

// SSE4.2 or NEON.
bool HasBaselineVectors();
// Arm's sdot.
bool HasArmDotProduct();
// Whether an AVX-512 instruction takes as long as two of AVX2.
bool SplitsWidestVectors();

}  // namespace strop
