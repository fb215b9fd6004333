// The cost model: rough seconds on one core. Only the ratios matter, to rank kernels and to weigh
// them against layout conversions.
#pragma once

#include "kernels/core/kernel.h"

namespace strop {

// The target's peak float32 rate on one core, estimated from its vector width.
double PeakOperationsPerSecond(const Target& target);

// Reading or writing this much, mostly in the outer caches.
double MemorySeconds(double bytes);

// MemorySeconds for a copy that reorders the elements, which takes about twice as long.
inline double ReorderSeconds(double bytes) { return 2 * MemorySeconds(bytes); }

// The problem's arithmetic at this rate, plus its memory traffic.
double Seconds(const Problem& problem, double operations_per_second);

// Seconds() at a rate typical of the back end.
double UsualSeconds(const Problem& problem, Backend backend, const Target& target);

}  // namespace strop
